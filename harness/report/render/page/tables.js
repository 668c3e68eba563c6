// Sorting and filtering the tables, and the helpers that the other scripts share.

// Children may be strings or elements. A string always becomes text, so users' text can never become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const plain = (text) => text.normalize("NFC").toLowerCase().trim().replace(/\s+/g, " ");

// Cells of different groups, such as coverage at different numbers of answers, are never ordered against each other.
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

// Each word must occur somewhere in a row. The filter covers all the tables of its leaderboard.
function filterBy(input) {
  const board = input.closest("section");
  const words = plain(input.value).split(" ");
  const systems = new Map();
  for (const row of board.querySelectorAll(".leaderboard tr[data-keywords]")) {
    const text = plain([row.dataset.keywords, ...[...row.querySelectorAll("th, td, small")].map(ownText)].join(" "));
    // Among several words, a short one such as "3" or "no" must stand whole, or it would match nearly every row.
    const whole = text.split(/[^\p{L}\p{N}.]+/u);
    row.hidden = !words.every((word) => (words.length > 1 && /^\w\w?$/.test(word) ? whole : text).includes(word));
    systems.set(row.dataset.keywords || row, row.hidden);
  }
  for (const row of board.querySelectorAll("details tr[data-keywords]")) row.hidden = systems.get(row.dataset.keywords);
  const shown = [...systems.values()].filter((hidden) => !hidden).length;
  const count = `${shown} of ${systems.size} rows ${shown === 1 ? "is" : "are"} shown.`;
  board.querySelector(".shown").textContent = words[0] ? count : "";
}

const ownText = (cell) => [...cell.childNodes].map((part) => (part.tagName === "SMALL" ? "" : part.textContent)).join("");

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
for (const input of document.querySelectorAll(".filter")) input.addEventListener("input", () => filterBy(input));
