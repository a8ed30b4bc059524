"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Strings become text nodes, so nothing in the data is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const badge = (verdict, tag = "span") => make(tag, { className: `verdict ${verdict}` }, verdict);
const code = (text) => make("code", {}, text);
const quiet = (...children) => make("span", { className: "quiet" }, ...children);
const tableRow = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
const definitions = (pairs) =>
  make("dl", {}, pairs.filter(([, value]) => value).flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, value)]));
const folded = (summary, ...children) => make("details", {}, make("summary", {}, summary), ...children);
const linked = (address, text) => (/^https?:\/\//.test(address ?? "") ? make("a", { href: address }, text) : text);

// Only the report's own pull requests become links, and no address that a subject or a message holds.
function sentence(text) {
  const parts = text.split(/(?<=\()(https?:\/\/[^\s()]+)(?=\))/);
  return make("span", {}, parts.map((part) => (data.links.includes(part) ? linked(part, `pull request ${part.split("/").at(-1)}`) : part)));
}

function copyable(text, className = "") {
  const block = make("pre", { className }, text);
  const button = make("button", { className: "plain copy" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page that is served without HTTPS has no clipboard.
      getSelection().selectAllChildren(block);
      button.textContent = "Selected";
    }
  };
  return make("div", { className: "copyable" }, button, block);
}

byId("answer").append(sentence(data.opening));
