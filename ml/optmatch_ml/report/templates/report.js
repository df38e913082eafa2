"use strict";
// The controls are created here, so a viewer that blocks scripts shows none that do not work.

function sortRows(table, header) {
  const isNumeric = header.classList.contains("n");
  const wasAscending = header.ariaSort ? header.ariaSort === "ascending" : isNumeric;
  for (const cell of header.parentElement.cells) cell.ariaSort = null;
  header.ariaSort = wasAscending ? "descending" : "ascending";
  const compare = isNumeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const entries = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, isEmpty: !text, key: isNumeric ? parseFloat(text.replaceAll(",", "")) : text };
  });
  entries.sort((a, b) => a.isEmpty - b.isEmpty || (wasAscending ? -1 : 1) * compare(a.key, b.key));
  table.tBodies[0].append(...entries.map((entry) => entry.row));
}

function addSearch(container) {
  const input = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search this table",
  });
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of container.querySelectorAll("tbody tr")) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  container.prepend(input);
}

function focusVertex(graph, vertex) {
  const linked = new Set([vertex]);
  graph.classList.toggle("focused", vertex !== undefined);
  for (const edge of graph.querySelectorAll("[data-ends]")) {
    const ends = edge.dataset.ends.split(" ");
    if (edge.classList.toggle("linked", ends.includes(vertex))) ends.forEach((end) => linked.add(end));
  }
  for (const element of graph.querySelectorAll("[data-vertex]")) {
    element.classList.toggle("linked", linked.has(element.dataset.vertex));
  }
}

for (const header of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortRows(header.closest("table"), header));
  header.append(button);
}
document.querySelectorAll("[data-searchable]").forEach(addSearch);
for (const graph of document.querySelectorAll(".graph")) {
  graph.ownerSVGElement.addEventListener("pointerover", (event) =>
    focusVertex(graph, event.target.closest("[data-vertex]")?.dataset.vertex),
  );
}
// In a sandboxed frame, such as MLflow's viewer, following a link would reload the page.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
