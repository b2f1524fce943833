"use strict";

const PAPER_WIDTH = 700; // Pixels between the margins of A4 or Letter.

// Only the browser knows the name of this file, and any fixed name might be another file's.
const file = location.protocol === "file:" ? decodeURIComponent(location.pathname.split("/").pop()) : "";
if (/^[\p{L}\p{M}\p{N}_][\p{L}\p{M}\p{N}_ .,()+-]*$/u.test(file)) {
  document.getElementById("this-file").textContent = `"${file}"`;
}

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  // Nor scrolled, and a number may not break: a table that is too wide is printed smaller.
  for (const table of document.querySelectorAll(".grid")) {
    table.classList.add("narrowest");
    table.style.setProperty("--fit", Math.min(1, PAPER_WIDTH / table.offsetWidth));
    table.classList.remove("narrowest");
  }
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const made = (name, className, textContent) => Object.assign(document.createElement(name), { className, textContent });
const button = (className, text, onclick) => Object.assign(made("button", className, text), { type: "button", onclick });

// A table that goes on beyond the screen says so.
for (const wide of all(".wide")) {
  const sign = made("p", "note sideways", "Scroll sideways for more columns →");
  wide.before(sign);
  new ResizeObserver(() => (sign.hidden = wide.scrollWidth <= wide.clientWidth + 1)).observe(wide);
}

// The list of units. A set of its rows is a number with a bit for each.
const units = document.getElementById("units");
if (units) {
  const FIRST = 25;
  const search = units.querySelector("input");
  const selects = all("select", units);
  const more = units.querySelector(".all");
  const status = units.querySelector("[role=status]");
  const behind = units.querySelector(".behind");
  const conditions = [...behind.children];
  const chips = made("p", "chips", "");
  const rows = all("tbody tr", units).map((row) => ({ row, counted: !("leftOut" in row.dataset) }));
  const plain = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const textOf = (row) => plain(all("span", row).map((span) => span.textContent).join("\n"));
  const answers = (count) => `${count} ${count === 1 ? "answer" : "answers"}`;
  let figure = null; // The one that was clicked: its conditions, and its count until one of them is taken away.

  const filter = (most = FIRST) => {
    const words = plain(search.value).split(/\s+/).filter(Boolean);
    const chosen = selects.filter((select) => select.value);
    const met = figure?.conditions ?? [];
    const sets = [...chosen.map((select) => select.value), ...met.map((one) => one.dataset.lines)];
    const kept = sets.reduce((bits, set) => bits & BigInt(`0x${set}`), -1n);
    let matches = 0;
    rows.forEach((line, at) => {
      const fits =
        Boolean((kept >> BigInt(at)) & 1n) &&
        (line.counted || !figure) &&
        words.every((word) => (line.text ??= textOf(line.row)).includes(word));
      line.row.hidden = !fits;
      line.row.classList.toggle("later", fits && ++matches > most);
    });
    const named = chosen.map((select) => `${select.name}: ${select.selectedOptions[0].text}`);
    if (words.length) named.unshift(`“${search.value.trim()}”`);
    const labels = met.map((one) => one.dataset.label);
    if (figure?.count === undefined || named.length) {
      const listed = rows.length < behind.dataset.total ? `the ${rows.length} listed` : rows.length;
      status.textContent = `${`${matches} of ${listed} match ${[...labels, ...named].join(", ")}`.trim()}.`;
    } else {
      const part = matches < figure.count ? ` This page holds only ${matches} of them.` : "";
      status.textContent = `${answers(figure.count)} behind this figure${labels.length ? ` (${labels.join(", ")})` : ""}.${part}`;
    }
    status.classList.toggle("traced", Boolean(figure));
    for (const one of conditions) one.hidden = !(one.firstChild && met.includes(one));
    more.textContent = `Show all ${matches}`;
    more.hidden = matches <= most;
  };

  const follow = (next) => {
    figure = next;
    const without = (one) => follow({ ...figure, count: undefined, conditions: figure.conditions.filter((c) => c !== one) });
    chips.replaceChildren();
    if (figure) {
      chips.append(
        ...figure.conditions.map((one) => button("chip", `${one.dataset.label} ✕`, () => without(one))),
        button("chip", "Every unit", () => follow(null)),
        button("chip", "↑ Back to the figure", () => {
          figure.link.scrollIntoView({ block: "center" });
          figure.link.focus();
        }),
      );
    }
    filter();
  };

  const traces = new Map(behind.dataset.traces.split(" ").map((one) => one.split(",")).map(([key, ...rest]) => [key, rest]));
  for (const element of all("[data-behind]")) {
    const [count, ...met] = traces.get(element.dataset.behind)?.map(Number) ?? [];
    if (count === undefined) continue;
    // A row's link is its first cell that has none yet, and a click anywhere else in the row does the same.
    const free = (cell) => cell.textContent && !cell.querySelector("a, [data-behind]");
    const holder = element.cells ? [...element.cells].find(free) : element;
    const link = document.createElementNS(element.namespaceURI, "a");
    link.setAttribute("href", "#units");
    link.setAttribute("title", `See the ${answers(count)} behind this figure`);
    link.append(...(holder?.childNodes ?? []));
    holder?.append(link);
    element.classList.add("leads");
    element.addEventListener("click", (event) => {
      const other = event.target.closest("a");
      if (event.target.closest(".leads") !== element || (other && other !== link)) return;
      for (const field of [search, ...selects]) field.value = "";
      follow({ link, count, conditions: met.map((at) => conditions[at]) });
      if (!other) location.href = "#units";
    });
  }
  if (document.querySelector(".leads")) {
    document.querySelector(".headline")?.after(made("p", "note hint", "Click any figure to read the answers behind it."));
  }

  behind.before(chips);
  units.addEventListener("input", () => filter());
  more.addEventListener("click", () => filter(Infinity));
  addEventListener("pageshow", () => setTimeout(() => filter())); // After Back, a browser may refill the fields.
  filter();
}

// A chart as a picture for a slide: 16 to 9, or taller where it needs the room, and light whatever the page is.
const SLIDE = { width: 1920, height: 1080, margin: 96, mostRows: 60 };
const INK = { text: "#1c2128", soft: "#5b6470", line: "#e3e0d8", A: "#1f5fbf", B: "#b4500e", outdone: "#5b6470" };
const wordsOf = (element) => element.textContent.replace(/\s+/g, " ").trim();

// The words of a cell or a heading, and apart from them its small print.
function partsOf(element) {
  const copy = element.cloneNode(true);
  const small = all("small", copy);
  for (const one of small) one.remove();
  return [wordsOf(copy), small.map(wordsOf).join(" ")];
}

const fontOf = (weight, size) => `${weight} ${size}px system-ui, sans-serif`;

// Writes a text in as many lines as it needs, up to `most`, and returns their height. With no `y` it only measures.
function write(pen, text, { x, y, width, size, colour = INK.text, weight = 400, align = "left", most = Infinity }) {
  Object.assign(pen, { font: fontOf(weight, size), fillStyle: colour, textAlign: align, textBaseline: "top" });
  const fits = (line) => pen.measureText(line.trimEnd()).width <= width;
  const lines = [""];
  for (const word of text.trim().split(/(?<= )/)) {
    for (const piece of fits(word) ? [word] : word) {
      if (lines.at(-1) && !fits(lines.at(-1) + piece)) lines.push("");
      lines[lines.length - 1] += piece;
    }
  }
  if (lines.length > most) lines.splice(most - 1, Infinity, `${lines[most - 1].slice(0, -2)}…`);
  if (y !== undefined) lines.forEach((line, at) => pen.fillText(line.trimEnd(), x, y + at * size * 1.3));
  return text.trim() ? lines.length * size * 1.3 : 0;
}

// Draws the shapes of an SVG of ours into a box, in which a length is a share of the box or is multiplied by `scale`.
function paint(pen, svg, box, scale) {
  const colour = INK[svg.classList[0]] ?? INK.A;
  for (const shape of all("rect, line, circle, polygon, polyline, text", svg)) {
    const along = (name, size) => {
      const given = shape.getAttribute(name) ?? "0";
      return parseFloat(given) * (given.endsWith("%") ? size / 100 : scale);
    };
    const [x, y] = [(name) => box.x + along(name, box.width), (name) => box.y + along(name, box.height)];
    const kind = shape.localName;
    const ink = shape.matches(".axis, .track") ? INK.line : shape.matches(".zero, text:not(.reading)") ? INK.soft : colour;
    if (kind === "text") {
      const align = { end: "right", middle: "center" }[shape.getAttribute("text-anchor")];
      write(pen, shape.textContent, { x: x("x"), y: y("y") - 30, width: box.width, size: 32, colour: ink, align });
      continue;
    }
    const globalAlpha = ink === colour ? (shape.getAttribute("opacity") ?? 1) : 1;
    Object.assign(pen, { fillStyle: ink, strokeStyle: ink, globalAlpha, lineWidth: along("stroke-width") || 2 });
    pen.beginPath();
    if (kind === "rect") pen.rect(box.x, box.y, along("width", box.width), box.height);
    else if (kind === "circle") pen.arc(x("cx"), y("cy"), along("r"), 0, 2 * Math.PI);
    else if (kind === "line") for (const end of "12") pen.lineTo(x(`x${end}`), y(`y${end}`));
    else for (const point of shape.points) pen.lineTo(box.x + point.x * scale, box.y + point.y * scale);
    if (kind.endsWith("line")) pen.stroke();
    else pen.fill();
    pen.globalAlpha = 1;
  }
}

// Draws a table with bars from `top` down, filling `room` if it is short, and returns where it ends.
function paintBars(pen, table, top, room) {
  const rows = [...table.rows].slice(0, SLIDE.mostRows);
  const [left, whole, gap, PLOT] = [SLIDE.margin, SLIDE.width - 2 * SLIDE.margin, 36, 1];
  const size = rows.length > 9 ? 22 : rows.length > 6 ? 26 : 34;
  const small = { size: Math.max(20, size * 0.7), colour: INK.soft };
  // Each cell as its texts, one under the other, with their styles. A label such as "age: 30" stays in one line.
  const texts = rows.map((row) =>
    [...row.cells].map((cell, at) => {
      if (at === PLOT) return [];
      if (row.parentNode === table.tHead) return [[wordsOf(cell), { ...small, colour: INK[cell.querySelector(".side")?.textContent] ?? INK.soft }]];
      const isPrefixed = cell.querySelector("small")?.textContent.endsWith(":");
      const [main, rest] = isPrefixed ? [wordsOf(cell), ""] : partsOf(cell);
      return [[main, { size, weight: cell.querySelector("b") ? 700 : 400 }], [rest, small]];
    }),
  );
  const measure = ([text, { size, weight = 400 }]) => {
    pen.font = fontOf(weight, size);
    return pen.measureText(text).width + 2;
  };
  const wanted = texts[0].map((_, at) => Math.min(0.3 * whole, Math.max(0, ...texts.flatMap((row) => row[at].map(measure)))));
  const free = whole - gap * (wanted.length - 1);
  const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
  const widths = wanted.map((width) => width * Math.min(1, (0.72 * free) / sum(wanted)));
  widths[PLOT] = free - sum(widths);
  const starts = widths.map((_, at) => left + sum(widths.slice(0, at)) + gap * at);
  rows.forEach((row, number) => {
    const place = (at) => ({ x: starts[at] + (at ? widths[at] : 0), width: widths[at], align: at ? "right" : "left", most: 3 });
    const heights = texts[number].map((cell, at) => sum(cell.map(([text, style]) => write(pen, text, { ...place(at), ...style }))));
    const marks = all("svg", row);
    const height = Math.max(Math.max(...heights, marks.length * 34) + 12, marks.length && Math.min(150, (room - 60) / rows.length));
    texts[number].forEach((cell, at) => {
      let y = top + (height - heights[at]) / 2 + 4;
      for (const [text, style] of cell) y += write(pen, text, { ...place(at), ...style, y });
    });
    marks.forEach((svg, at) => {
      const y = top + height / 2 + (at - marks.length / 2) * 34 + 3;
      paint(pen, svg, { x: starts[PLOT], y, width: widths[PLOT], height: 28 }, 2);
    });
    all("th.plot > :not(.to)", row).forEach((end, at) => {
      const side = { x: starts[PLOT] + at * 40, colour: INK[end.textContent], weight: 700 };
      const axis = { x: starts[PLOT] + at * widths[PLOT], align: at ? "right" : "left" };
      write(pen, end.textContent, { ...small, width: whole, y: top + 10, ...(end.matches(".side") ? side : axis) });
    });
    top += height;
    pen.fillStyle = INK.line;
    pen.fillRect(left, top, whole, 2);
  });
  const rest = table.rows.length - rows.length;
  return top + write(pen, rest ? `The page has ${rest} more rows.` : "", { x: left, y: top + 12, width: whole, size });
}

function picture(chart) {
  const heading = chart.closest("section").querySelector("h2, .figure, .outcome");
  const [title, aside] = heading ? partsOf(heading) : [document.title, ""];
  const beside = (selector) => all(`:scope > ${selector}`, chart.parentNode).filter((one) => one !== heading);
  const before = beside(":is(h3, p:not(.note))").filter((one) => one.compareDocumentPosition(chart) & Node.DOCUMENT_POSITION_FOLLOWING);
  const above = [aside && `${aside[0].toUpperCase()}${aside.slice(1)}.`, ...before.slice(-2).map(wordsOf)].join(" ");
  const notes = [...new Set([...beside("p.note:not(.sideways)"), ...all(".cautions li")].map(wordsOf))].join(" ");
  const caveats = all(".caveats li").map((one) => one.lastChild.textContent.trim());
  const disclosure = [...all(".disclosure p, .chosen").map(wordsOf), ...caveats].join(" ");
  const source = all(".facts dd:first-of-type").map(wordsOf).join(" and ");
  const text = { x: SLIDE.margin, width: SLIDE.width - 2 * SLIDE.margin };
  const small = { ...text, size: 22, colour: INK.soft };
  const canvas = Object.assign(document.createElement("canvas"), { width: SLIDE.width, height: SLIDE.height });
  const pen = canvas.getContext("2d");
  const draw = () => {
    pen.fillStyle = "#ffffff";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    const banner = { ...text, size: 24, weight: 600, colour: "#5a4100" };
    const foot = write(pen, disclosure, banner) + 76;
    let y = 60;
    y += write(pen, document.title, { ...small, y, size: 28, most: 2 }) + 8;
    y += write(pen, title, { ...text, y, size: 48, weight: 700, most: 4 }) + 10;
    y += write(pen, above, { ...text, y, size: 28 }) + 20;
    const room = Math.max(480, SLIDE.height - y - foot - write(pen, notes, small) - 50);
    if (chart.rows) y = paintBars(pen, chart, y, room);
    else {
      const { width, height } = chart.viewBox.baseVal;
      const scale = Math.min(room / height, text.width / width);
      paint(pen, chart, { x: (SLIDE.width - width * scale) / 2, y, width: width * scale, height: room }, scale);
      y += room;
    }
    y += write(pen, notes, { ...small, y: y + 20 }) + 40;
    pen.fillStyle = "#fdf1cf";
    pen.fillRect(0, canvas.height - foot, canvas.width, foot);
    write(pen, disclosure, { ...banner, y: canvas.height - foot + 22 });
    write(pen, `Run ${source}`, { ...small, size: 20, colour: banner.colour, y: canvas.height - 44, most: 1 });
    return Math.ceil(y + foot);
  };
  canvas.height = Math.max(SLIDE.height, draw());
  draw();
  const name = title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60).replace(/^-|-$/g, "").toLowerCase();
  Object.assign(document.createElement("a"), { download: `${name || "chart"}.png`, href: canvas.toDataURL() }).click();
}

for (const chart of all(".chart, .curve")) chart.after(button("save", "Save as a picture", () => picture(chart)));
