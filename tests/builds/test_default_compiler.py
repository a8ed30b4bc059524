from tests.standins.driving import values


def test_a_unit_that_needs_gcc_or_the_optimiser_gets_them(project, bench_on):
    only_gcc = '#ifdef __clang__\n#error "only for gcc"\n#endif\nconstexpr int kValue = 1;'
    project.edit("src/unit_0.cc", "constexpr int kValue = 0;", only_gcc)
    # It links only once the optimiser has removed the use of a constant that is never defined.
    undefined = "struct S { static const int k = 2; };\nstatic int read(const int& v) { return v; }"
    project.edit("src/unit_1.cc", "constexpr int kValue = 0;", undefined)
    project.edit("src/unit_1.cc", "return kValue", "return read(S::k)")
    assert values(bench_on(project), "git:HEAD")["units"] == [1, 2]
