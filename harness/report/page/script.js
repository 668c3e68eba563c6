"use strict";

// Users' text enters the page through textContent alone.
function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.textContent = text;
  made.append(...children);
  return made;
}

// Cells of different groups (sample counts, for coverage) are never ordered against each other.
function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numeric = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric && header.textContent !== "Rank";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const sign = descending ? -1 : 1;
  const cell = (row) => row.cells[header.cellIndex];
  const group = (row) => cell(row).dataset.group ?? "";
  const lacking = (row) => numeric && !("value" in cell(row).dataset);
  const order = numeric
    ? (a, b) => cell(a).dataset.value - cell(b).dataset.value
    : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, undefined, { numeric: true });
  const rows = [...body.rows].sort(
    (a, b) => lacking(a) - lacking(b) || group(a).localeCompare(group(b)) || sign * order(a, b) || 0,
  );
  rows.forEach((row, at) => row.classList.toggle("group-start", at > 0 && group(row) !== group(rows[at - 1])));
  body.append(...rows);
}

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}

const boards = JSON.parse(document.getElementById("explorer-data").textContent);
const [search, boardChoice, metricChoice, found, hits] = ["search", "board", "metric", "found", "hits"].map((id) =>
  document.getElementById(id),
);
const SHOWN = 3;
const plain = (text) => text.normalize("NFC").toLowerCase().trim().replace(/\s+/g, " ");

function card(run, position, references) {
  const distinct = new Map();
  for (const sample of run.outputs[position]) {
    distinct.set(sample[0], { sample, count: (distinct.get(sample[0])?.count ?? 0) + 1 });
  }
  const lines = [...distinct.values()].map(({ sample, count }) => {
    const match = metricChoice.selectedIndex < 0 ? null : sample[1 + metricChoice.selectedIndex];
    const line = element("li", (sample[0] || "(empty)") + (count > 1 ? ` ×${count}` : ""));
    if (match) line.prepend(element("b", match[0].toFixed(1)));
    if (match && match[1] !== null && sample[0]) line.append(element("small", `best reference: ${references[match[1]]}`));
    return line;
  });
  const made = element("div", "", element("h4", run.name), element("ul", "", ...lines));
  made.className = "card";
  return made;
}

function show() {
  const board = boards[boardChoice.selectedIndex];
  const query = plain(search.value);
  const exact = (at) => plain(board.items[at][0]) === query;
  const matching = [...board.items.keys()].filter((at) => plain(board.items[at][0]).includes(query));
  matching.sort((a, b) => exact(b) - exact(a));
  found.textContent =
    `${matching.length} of ${board.items.length} match` +
    (matching.length > SHOWN ? `; the first ${SHOWN} are shown.` : ".") +
    (board.left_out ? ` ${board.left_out} more are in the runs' exports.` : "");
  hits.replaceChildren(
    ...matching.slice(0, SHOWN).flatMap((at) => {
      const [input, references] = board.items[at];
      const runs = board.runs.filter((run) => run.outputs[at].length);
      const cards = element("div", "", ...runs.map((run) => card(run, at, references)));
      cards.className = "cards";
      return [element("h3", input), cards];
    }),
  );
}

function chooseBoard() {
  const { metrics } = boards[boardChoice.selectedIndex];
  metricChoice.replaceChildren(...metrics.map((name) => element("option", name)));
  metricChoice.parentNode.hidden = !metrics.length;
  show();
}

if (boards.length) {
  boardChoice.append(...boards.map((board) => element("option", board.title)));
  boardChoice.addEventListener("change", chooseBoard);
  metricChoice.addEventListener("change", show);
  search.addEventListener("input", show);
  chooseBoard();
}
