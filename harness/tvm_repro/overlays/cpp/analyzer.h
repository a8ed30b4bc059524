// TVM's analyzer, under either of the names that it has had.
#if __has_include(<tvm/sym/analyzer.h>)
#include <tvm/sym/analyzer.h>
#define ANALYZER_SPACE sym
#define ANALYZER_PREFIX "sym."
#define ANALYZER_CONSTRUCTOR "_ZN3tvm3sym11AnalyzerObjC1Ev"
#else
#include <tvm/arith/analyzer.h>
#define ANALYZER_SPACE arith
#define ANALYZER_PREFIX "arith."
#define ANALYZER_CONSTRUCTOR "_ZN3tvm5arith11AnalyzerObjC1Ev"
#endif
