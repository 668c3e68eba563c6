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

// A model's full name shows that model alone. Anything else is looked for in the models, names and settings.
function filterBy(input) {
  const block = input.closest(".table");
  const rows = [...block.querySelectorAll("tr[data-model]")];
  const query = plain(input.value);
  const isModel = (row) => plain(row.dataset.model) === query;
  const mentions = (row) => plain(`${row.dataset.model} ${systemOf(row)}`).includes(query);
  const matches = rows.some(isModel) ? isModel : mentions;
  for (const row of rows) row.hidden = !matches(row);
  const main = [...block.querySelector("tbody").rows];
  const shown = main.filter((row) => !row.hidden).length;
  block.querySelector(".shown").textContent = query ? `${shown} of ${main.length} rows are shown.` : "";
}

function systemOf(row) {
  const parts = [...row.querySelector("th").childNodes].filter((part) => !part.classList?.contains("warning"));
  return parts.map((part) => part.textContent).join(" ");
}

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
for (const input of document.querySelectorAll(".filter")) input.addEventListener("input", () => filterBy(input));
