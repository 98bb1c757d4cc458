// Sorts and filters tables, and zooms flame graphs. A page is whole without it.
"use strict";

/** As in page.css: a long table shows this many rows until more are asked for, since layout is slow. */
const SHOWN = 500;

/**
 * The number that a cell shows. An unknown one sorts below all others.
 * @param {string} text
 * @returns {number}
 */
function numberIn(text) {
  const number = parseFloat(text.replace(/[,<>]/g, ""));
  return Number.isNaN(number) ? -Number.MAX_VALUE : number;
}

/**
 * @param {Element} frame the element around a table and its filter
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function enliven(frame, table) {
  const body = table.tBodies[0];
  const filter = frame.querySelector("input");
  const tally = document.createElement("output");
  const more = document.createElement("button");
  let limit = SHOWN;
  let rows = Array.from(body.rows, (row) => ({ row, cells: Array.from(row.cells, (cell) => cell.textContent ?? "") }));

  /** @returns {void} */
  function show() {
    const wanted = filter?.value.trim().toLowerCase() ?? "";
    const matching = rows.filter(({ cells }) => cells.some((cell) => cell.toLowerCase().includes(wanted)));
    body.replaceChildren();
    body.className = "live";
    matching.slice(0, limit).forEach(({ row }) => body.append(row));
    tally.value = wanted ? `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}` : "";
    offer(matching.length);
  }

  /**
   * @param {number} available
   * @returns {void}
   */
  function offer(available) {
    more.textContent = `Show all ${available.toLocaleString("en")}`;
    more.hidden = available <= limit;
  }

  const headings = Array.from(table.rows[0].cells);
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const numeric = heading.classList.contains("n");
      const current = heading.getAttribute("aria-sort");
      const descending = current ? current === "ascending" : numeric;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const keyed = rows.map((row) => ({ row, key: numeric ? numberIn(row.cells[column]) : row.cells[column].toLowerCase() }));
      keyed.sort((a, b) => (descending ? -1 : 1) * (Number(a.key > b.key) - Number(a.key < b.key)));
      rows = keyed.map(({ row }) => row);
      show();
    });
  });
  filter?.addEventListener("input", show);
  filter?.after(tally);
  more.className = "more";
  more.addEventListener("click", () => {
    limit = Infinity;
    show();
  });
  frame.append(more);
  offer(rows.length);
}

for (const frame of document.querySelectorAll(".table")) {
  enliven(frame, frame.getElementsByTagName("table")[0]);
}

for (const flame of document.querySelectorAll(".flame")) {
  flame.addEventListener("click", ({ target }) => {
    if (flame instanceof HTMLElement && target instanceof HTMLButtonElement) {
      flame.style.setProperty("--from", target.style.getPropertyValue("--x"));
      flame.style.setProperty("--span", target.style.getPropertyValue("--w"));
    }
  });
}
