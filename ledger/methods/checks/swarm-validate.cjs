// The answer contract of swarm-ledger, for Node. It gives the same problems, in the same words, as `swarm check`.
"use strict";

const fs = require("node:fs");

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_DEPTH = 64;
const MOST_UNKNOWN_FIELDS = 50;
const LONGEST_QUOTE = 200;
const has = (object, key) => Object.prototype.hasOwnProperty.call(object, key);

// By its mark; else by where the zero bytes of its first character lie.
function encodingOf(bytes) {
  const starts = (...marks) => marks.every((mark, index) => bytes[index] === mark);
  if (starts(0xff, 0xfe, 0, 0)) return "utf-32le";
  if (starts(0, 0, 0xfe, 0xff)) return "utf-32be";
  if (starts(0xff, 0xfe)) return "utf-16le";
  if (starts(0xfe, 0xff)) return "utf-16be";
  if (bytes.length < 4 && bytes.length !== 2) return "utf-8";
  if (bytes[0] === 0) return bytes.length > 2 && bytes[1] === 0 ? "utf-32be" : "utf-16be";
  if (bytes[1] === 0) return bytes[2] === 0 && bytes[3] === 0 ? "utf-32le" : "utf-16le";
  return "utf-8";
}

// Node has no decoder for it. Bytes that are cut short, or are no character, throw.
function fromUtf32(bytes, big) {
  const characters = [];
  for (let at = 0; at < bytes.length; at += 4) {
    const code = big ? bytes.readUInt32BE(at) : bytes.readUInt32LE(at);
    if (code >= 0xd800 && code <= 0xdfff) throw new RangeError("half a character");
    characters.push(String.fromCodePoint(code));
  }
  return characters.join("");
}

function decode(bytes) {
  const encoding = encodingOf(bytes);
  const big = encoding.endsWith("be");
  if (encoding.startsWith("utf-32")) return fromUtf32(bytes, big).replace(/^\ufeff+/, "");
  const decoder = new TextDecoder(big ? "utf-16le" : encoding, { fatal: true, ignoreBOM: true });
  return decoder.decode(big ? Buffer.from(bytes).swap16() : bytes).replace(/^\ufeff+/, "");
}

function tooDeep(text) {
  let depth = 0;
  let quoted = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') quoted = !quoted;
    else if (quoted) index += character === "\\" ? 1 : 0;
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > MAX_DEPTH) return true;
  }
  return false;
}

function listProblem(field, value) {
  if (!Array.isArray(value) || !value.every((item) => field.values.includes(item))) {
    return `must be a list with items from ${field.values.join(", ")}`;
  }
  if (new Set(value).size < value.length) return "has an item twice";
  if (field.type === "ranking") {
    const unranked = field.values.filter((option) => !value.includes(option));
    return unranked.length ? `leaves out ${unranked.join(", ")}` : null;
  }
  if (has(field, "minItems") && value.length < field.minItems) return `has fewer than ${field.minItems} items`;
  return has(field, "maxItems") && value.length > field.maxItems ? `has more than ${field.maxItems} items` : null;
}

const MARKS = /["`«´»ʼ‘’‚‛“”„‟‹›「」『』〝〞〟＂＇]/g;
const SPACE = String.raw`\t-\r \x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff`;
const LETTER =
  String.raw`0-9A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u037d\u0386-\u0588\u05d0-\u05ea\u0620-\u0669\u066e-\u06d3\u0900-\u0963` +
  String.raw`\u0966-\u0dff\u1e00-\u1fff`;
const OF_A_NUMBER = String.raw`(?<![${LETTER}])[-\u2013\u2212][$£€]?(?=\.?[0-9])|(?<![${LETTER}.])\.(?=[0-9])|(?<=[0-9])[.,](?=[0-9])`;
const ofAWord = (gap) =>
  String.raw`(?<=[${LETTER}])[-\xad\u2010\u2011]${gap}(?=[${LETTER}])|(?<=[nN])'(?=[tT](?![${LETTER}]))`;
const PIECES = [String.raw`(?:[ \t]*[\n-\r][${SPACE}]*)?`, `[${SPACE}]*`].map(
  (gap) => new RegExp(`(?:[${LETTER}]+|${OF_A_NUMBER}|${ofAWord(gap)})+|[^${SPACE}]`, "gu"),
);
const BREAK = new RegExp(String.raw`(?<=[^ ])(?:\xad|([-\u2010\u2011]))[${SPACE}]*`, "gu");
const inWords = (text, piece) =>
  ` ${(text.replace(MARKS, "'").match(piece) || []).join(" ")} `.replace(BREAK, "$1").normalize("NFC");

// Only a fanout has this checker, so every source is a context.
function misquoted(field, value, texts) {
  const readings = PIECES.map((piece) => inWords(texts[field.of] || "", piece));
  for (const [at, passage] of [value].flat().entries()) {
    const item = Array.isArray(value) ? `item ${at + 1} ` : "";
    if (!/[\p{L}\p{N}]/u.test(passage.replace(MARKS, "'"))) return `${item}quotes no words`;
    if (!PIECES.some((piece, way) => readings[way].includes(inWords(passage, piece)))) {
      return `${item}does not stand in the text "${field.of.slice("context.".length)}": copy one passage word for word`;
    }
  }
  return null;
}

function fieldProblem(field, value) {
  switch (field.type) {
    case "boolean":
      return typeof value === "boolean" ? null : "must be true or false";
    case "enum":
      return field.values.includes(value) ? null : `must be one of ${field.values.join(", ")}`;
    case "preference":
      return fieldProblem({ type: "enum", values: ["first", "second", "tie"] }, value);
    case "string":
    case "quote":
      if (typeof value !== "string") return "must be a string";
      if (value.includes("\0")) return "contains a NUL character";
      if (value.trim().length < field.min) return `is shorter than ${field.min}`;
      return value.length > field.max ? `is longer than ${field.max}` : null;
    case "list":
      if (!Array.isArray(value)) return "must be a list of strings";
      if (value.length > field.maxItems) return `has more than ${field.maxItems} items`;
      if (value.every((item) => typeof item === "string" && item.trim() && item.length <= 1000)) return null;
      return "items must be nonempty strings of at most 1000 characters";
    case "scale":
      if (Number.isInteger(value) && value >= field.min && value <= field.max) return null;
      return `must be an integer from ${field.min} to ${field.max}`;
    case "choices":
    case "ranking":
      return listProblem(field, value);
    default:
      if (!Number.isFinite(value)) return "must be a number";
      if (field.type === "integer" && !Number.isInteger(value)) return "must be an integer";
      if (has(field, "min") && value < field.min) return `is below ${field.min}`;
      return has(field, "max") && value > field.max ? `is above ${field.max}` : null;
  }
}

function shortened(text) {
  const characters = Array.from(text.slice(0, 2 * LONGEST_QUOTE + 1)); // An emoji is one, and is never cut in two.
  return characters.length <= LONGEST_QUOTE ? text : `${characters.slice(0, LONGEST_QUOTE).join("")}...`;
}

function answerProblems(contract, unit, answer, texts) {
  if (answer === null || typeof answer !== "object" || Array.isArray(answer)) return ["the answer is not a JSON object"];
  const problems = answer.id === unit ? [] : [`id is ${shortened(`${JSON.stringify(answer.id)}`)}, expected "${unit}"`];
  for (const name of contract.required) {
    if (name !== "id" && !has(answer, name)) problems.push(`missing required field "${name}"`);
  }
  let unknown = 0;
  for (const [name, value] of Object.entries(answer)) {
    if (has(contract.fields, name)) {
      const field = contract.fields[name];
      const problem = fieldProblem(field, value) || (field.of && misquoted(field, value, texts));
      if (problem) problems.push(`field "${name}" ${problem}`);
    } else if (name !== "id" && ++unknown <= MOST_UNKNOWN_FIELDS) {
      problems.push(`unknown field "${shortened(name)}"`);
    }
  }
  if (unknown > MOST_UNKNOWN_FIELDS) problems.push(`${unknown} unknown fields in all`);
  return problems;
}

function bytesProblems(contract, unit, bytes, texts = {}) {
  let text, answer;
  try {
    text = decode(bytes);
  } catch {
    return ["the answer is not UTF-8 or UTF-16 text"];
  }
  try {
    answer = JSON.parse(tooDeep(text) ? "" : text);
  } catch {
    return ["the answer is not valid JSON"];
  }
  return answerProblems(contract, unit, answer, texts);
}

function fileProblems(contract, unit, file, texts = {}) {
  let bytes;
  try {
    const status = fs.lstatSync(file);
    if (!status.isFile()) return ["the answer is not a regular file"];
    if (status.size > MAX_BYTES) return ["the answer exceeds 16 MiB"];
    bytes = fs.readFileSync(file);
  } catch (error) {
    return [["ENOENT", "ENOTDIR"].includes(error.code) ? "no answer file" : "the answer cannot be read"];
  }
  return bytesProblems(contract, unit, bytes, texts);
}

module.exports = { bytesProblems, decode, fileProblems };
