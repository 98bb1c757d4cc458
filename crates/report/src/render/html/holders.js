// Draws the holders of `retained` as an icicle and as a tree that folds. Only what can be seen becomes an element.

/** @typedef {{label: string, bytes: number, objects: number, count: number, parent: Holder?, children: Holder[], matches: boolean, isShown: boolean}} Holder */

/** A narrower box is not drawn. */
const NARROWEST = 1 / 600;
/** The tree lists so many children at a time. */
const LISTED = 100;
/** A filter unfolds the tree down to so many holders. */
const UNFOLDED = 200;

/**
 * @param {number} bytes
 * @returns {string}
 */
function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${["KiB", "MiB", "GiB", "TiB"][power - 1]}`;
}

/**
 * @param {string} rows each holder before its children: its depth, label, bytes, objects and count
 * @returns {Holder[]} in the same order
 */
function holdersIn(rows) {
  /** @type {Holder[]} */
  const above = [];
  return JSON.parse(rows).map((/** @type {[number, string, number, number, number]} */ [depth, label, bytes, objects, count]) => {
    const parent = above[depth - 1] ?? null;
    /** @type {Holder} */
    const holder = { label, bytes, objects, count, parent, children: [], matches: false, isShown: true };
    parent?.children.push(holder);
    above[depth] = holder;
    return holder;
  });
}

/**
 * @param {Holder} holder
 * @returns {string}
 */
function figures(holder) {
  const alike = holder.count > 1 ? `, ${holder.count.toLocaleString("en")} alike` : "";
  return `${holder.objects.toLocaleString("en")} object${holder.objects === 1 ? "" : "s"}${alike}`;
}

/**
 * @param {HTMLElement} frame
 * @returns {void}
 */
function showHolders(frame) {
  const all = holdersIn(frame.dataset.holders ?? "[]");
  const filter = frame.getElementsByTagName("input")[0];
  const [icicle, tree] = [".icicle", ".tree"].map((name) => /** @type {HTMLElement} */ (frame.querySelector(name)));
  let zoomed = all[0];
  let toUnfold = 0;

  /**
   * @param {Holder} holder
   * @param {number} row
   * @param {number} left
   * @param {number} width
   * @returns {void}
   */
  function addBox(holder, row, left, width) {
    const box = document.createElement("button");
    box.textContent = holder.label.replace(/\b(?:[a-z]\w*\.)+(?=[A-Z])/g, "");
    box.title = `${holder.label}\n${size(holder.bytes)} in ${figures(holder)}`;
    box.className = holder.matches ? "c2" : holder.isShown ? `c${[0, 1, 4][row % 3]}` : "empty";
    Object.assign(box.style, { top: `${21 * row}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    box.addEventListener("click", () => {
      zoomed = holder;
      drawIcicle();
    });
    icicle.append(box);
  }

  /**
   * @param {Holder} holder
   * @param {number} row
   * @param {number} left
   * @returns {number} the rows that are in use
   */
  function addBoxes(holder, row, left) {
    const share = (/** @type {Holder} */ { bytes }) => bytes / Math.max(1, zoomed.bytes);
    let rows = row + 1;
    addBox(holder, row, left, share(holder));
    for (const child of holder.children.filter((child) => share(child) >= NARROWEST)) {
      rows = Math.max(rows, addBoxes(child, row + 1, left));
      left += share(child);
    }
    return rows;
  }

  /** @returns {void} */
  function drawIcicle() {
    const above = [];
    for (let holder = zoomed.parent; holder; holder = holder.parent) above.unshift(holder);
    icicle.replaceChildren();
    above.forEach((holder, row) => addBox(holder, row, 0, 1));
    icicle.style.height = `${21 * addBoxes(zoomed, above.length, 0)}px`;
  }

  /**
   * @param {Holder} holder
   * @returns {HTMLElement}
   */
  function branch(holder) {
    const [details, summary, bytes, aside] = ["details", "summary", "b", "small"].map((tag) => document.createElement(tag));
    const label = document.createElement(holder.matches ? "mark" : "span");
    [bytes.textContent, label.textContent, aside.textContent] = [size(holder.bytes), holder.label, figures(holder)];
    summary.append(bytes, label, aside);
    details.append(summary);
    const children = holder.children.filter((child) => child.isShown);
    details.classList.toggle("leaf", children.length === 0);
    const fill = () => details.children.length === 1 && list(details, children);
    summary.addEventListener("click", fill);
    if (!holder.matches && children.length > 0 && toUnfold-- > 0) {
      details.setAttribute("open", "");
      fill();
    }
    return details;
  }

  /**
   * @param {HTMLElement} place
   * @param {Holder[]} holders
   * @returns {void}
   */
  function list(place, holders) {
    place.append(...holders.slice(0, LISTED).map(branch));
    if (holders.length <= LISTED) return;
    const more = document.createElement("button");
    more.className = "more";
    more.textContent = `${(holders.length - LISTED).toLocaleString("en")} more`;
    more.addEventListener("click", () => {
      more.remove();
      list(place, holders.slice(LISTED));
    });
    place.append(more);
  }

  /** @returns {void} */
  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    // What matches is shown with all that lies below it, and with the way to it.
    for (const holder of all) {
      holder.matches = wanted !== "" && holder.parent !== null && holder.label.toLowerCase().includes(wanted);
      holder.isShown = wanted === "" || holder.matches || holder.parent?.isShown === true;
    }
    for (const holder of [...all].reverse()) {
      if (holder.isShown && holder.parent) holder.parent.isShown = true;
    }
    const [matching, holders] = [all.filter((it) => it.matches).length, all.length - 1].map((it) => it.toLocaleString("en"));
    frame.getElementsByTagName("output")[0].value = wanted ? `${matching} of ${holders}` : "";
    toUnfold = wanted ? UNFOLDED : 0;
    tree.replaceChildren();
    list(tree, all[0].children.filter((holder) => holder.isShown));
    drawIcicle();
  }

  filter.addEventListener("input", draw);
  draw();
}

for (const frame of document.querySelectorAll(".holders")) {
  if (frame instanceof HTMLElement) showHolders(frame);
}
