"use strict";

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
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
    status.textContent = `${matches} of ${rows.length} match.`;
    more.textContent = `Show all ${matches}`;
    more.hidden = matches <= most;
  };

  units.addEventListener("input", () => filter(FIRST));
  more.addEventListener("click", () => filter(Infinity));
  filter(FIRST);
}
