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

const units = document.getElementById("units");
if (units) {
  const FIRST = 25;
  const search = units.querySelector("input");
  const selects = [...units.querySelectorAll("select")];
  const more = units.querySelector("button");
  const status = units.querySelector("[role=status]");
  const rows = [...units.querySelectorAll("tbody tr")].map((row) => ({ row, choices: row.dataset.choices.split(" ") }));
  const plain = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const textOf = (row) => plain([...row.querySelectorAll("span")].map((span) => span.textContent).join("\n"));

  const filter = (most) => {
    const words = plain(search.value).split(/\s+/).filter(Boolean);
    let matches = 0;
    for (const line of rows) {
      const fits =
        selects.every((select, i) => !select.value || select.value === line.choices[i]) &&
        words.every((word) => (line.text ??= textOf(line.row)).includes(word));
      line.row.hidden = !fits;
      line.row.classList.toggle("later", fits && ++matches > most);
    }
    const named = selects.filter((select) => select.value).map((s) => `${s.name}: ${s.selectedOptions[0].text}`);
    if (words.length) named.unshift(`“${search.value.trim()}”`);
    status.textContent = `${matches} of ${rows.length} match${named.length ? " " : ""}${named.join(", ")}.`;
    more.textContent = `Show all ${matches}`;
    more.hidden = matches <= most;
  };

  units.addEventListener("input", () => filter(FIRST));
  more.addEventListener("click", () => filter(Infinity));
  addEventListener("pageshow", () => setTimeout(filter, 0, FIRST)); // After Back, a browser may refill the fields.
  filter(FIRST);
}
