"use strict";

const tabs = [...document.querySelectorAll(".tabs button")];

function choose(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-pressed", tab === chosen);
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

// Without scripts the tabs stay hidden, and every ranking shows.
for (const tab of tabs) {
  tab.parentElement.hidden = false;
  tab.addEventListener("click", () => choose(tab));
}
choose(tabs[0]);

function sortBy(head) {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const body = head.closest("table").tBodies[0];
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[head.cellIndex]);
    if (!("value" in a.dataset)) {
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    }
    const [x, y] = [a.dataset.value, b.dataset.value];
    return (x === "") - (y === "") || sign * (x - y); // blanks last
  };
  body.append(...[...body.rows].sort(compare));
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
