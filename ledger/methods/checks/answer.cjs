// Usage: node answer.cjs --unit=ID
// Exits 0 when the unit's answer file is valid, else 1 with the reason. It needs only the run's folder.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { decode, fileProblems } = require("./swarm-validate.cjs");

const folder = path.join(__dirname, "..");
const read = (name) => JSON.parse(fs.readFileSync(path.join(folder, name), "utf8"));

function problems(unit) {
  if (!read("cards.json").some((card) => card.id === unit)) return ["unknown unit; use --unit=ID"];
  const contract = read("definition.json").answer;
  const context = (of) => decode(fs.readFileSync(path.join(folder, "context", `${of.slice("context.".length)}.md`)));
  const texts = Object.fromEntries(Object.values(contract.fields).flatMap(({ of }) => (of ? [[of, context(of)]] : [])));
  return fileProblems(contract, unit, path.join(folder, "answers", `${unit}.json`), texts);
}

const spelled = (text) =>
  text.replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const unit = (process.argv.find((word) => word.startsWith("--unit=")) || "").slice("--unit=".length);
let found;
try {
  found = problems(unit);
} catch (error) {
  found = [`the run's folder cannot be read (${error.message}); run swarm rebuild`];
}
(found.length ? console.error : console.log)(spelled(`${unit}: ${found.join("; ") || "valid"}`));
process.exitCode = found.length ? 1 : 0;
