"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const frame = one("#picture");
const picture = frame.firstElementChild;
const boxes = new Map(all(".node").map((box) => [box.dataset.node, box]));
const names = new Map(all("#node option").map((option) => [option.value, option.textContent]));

// The edge table is the one source of facts. An earlier value of a column is a node of its own.
const edges = all("#edges tbody tr").map((row) => ({ ...row.dataset, row, shapes: [] }));
for (const shape of all("[data-edge]", frame)) edges[shape.dataset.edge].shapes.push(shape);
for (const { source, column, lag } of edges) {
  if (lag !== "0") names.set(source, `${names.get(column)}[t-${lag}]`);
}

let selected = "";

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Filtering and highlighting

function filter() {
  const measure = one("#measure").value;
  const share = one("#cut").value / 100;
  // Strengths have no common range, so the slider runs through their quantiles.
  const sizes = edges.map((edge) => Number(edge.strength)).sort((a, b) => a - b);
  const quantile = share && sizes.length ? sizes[Math.round(share * (sizes.length - 1))] : 0;
  const least = measure === "support" ? share : quantile;
  const kept = new Set(edges.filter((edge) => Number(edge[measure]) >= least));
  for (const edge of edges) {
    for (const part of [edge.row, ...edge.shapes]) part.classList.toggle("cut", !kept.has(edge));
  }
  const level = measure === "support" ? `${one("#cut").value}%` : Number(least.toPrecision(2));
  one("#shown").value = `${kept.size} of ${edges.length} edges${share ? ` have ${level} or more` : ""}`;
  return [...kept];
}

/** The arrows on all paths from the selected node, walking from end `near` to end `far`. */
function follow(arrows, near, far) {
  const leaving = new Map(arrows.map((edge) => [edge[near], []]));
  for (const edge of arrows) leaving.get(edge[near]).push(edge);
  const reached = new Set([selected]);
  const steps = [];
  for (const node of reached) {
    for (const edge of leaving.get(node) ?? []) {
      reached.add(edge[far]);
      steps.push({ edge, node: edge[far], direct: node === selected });
    }
  }
  return steps;
}

function relatives(kept) {
  const arrows = kept.filter((edge) => edge.direction === "directed");
  const linked = kept
    .filter((edge) => edge.direction === "undecided")
    .filter((edge) => edge.source === selected || edge.target === selected)
    .map((edge) => ({ edge, node: edge.source === selected ? edge.target : edge.source, direct: true }));
  return { cause: follow(arrows, "target", "source"), effect: follow(arrows, "source", "target"), linked };
}

function highlight(roles) {
  const marks = new Map([[boxes.get(selected), ["selected"]]]);
  for (const [role, steps] of Object.entries(roles)) {
    for (const { edge, node, direct } of steps) {
      const depth = direct ? [] : ["indirect"];
      if (direct || !marks.has(boxes.get(node))) marks.set(boxes.get(node), [role, ...depth]);
      for (const shape of edge.shapes) marks.set(shape, depth);
    }
  }
  for (const shape of all(".node, .edge, .weight", frame)) {
    shape.classList.remove("selected", "cause", "effect", "linked", "indirect", "dim");
    if (selected) shape.classList.add(...(marks.get(shape) ?? ["dim"]));
  }
  for (const { row, column, target } of edges) {
    row.classList.toggle("selected", column === selected || target === selected);
  }
}

const hint = one("#focus").firstElementChild;
const TITLES = { cause: "Causes", effect: "Effects", linked: "Linked, direction undecided" };

function describe(roles) {
  const parts = [element("h3", names.get(selected))];
  for (const [role, steps] of Object.entries(roles)) {
    const direct = steps.filter((step) => step.direct);
    if (role === "linked" && !direct.length) continue;
    parts.push(element("h4", TITLES[role], role));
    for (const { edge, node } of direct.sort((a, b) => b.edge.strength - a.edge.strength)) {
      const button = element("button", names.get(node));
      button.append(element("span", edge.row.querySelector(".weight")?.textContent ?? ""));
      button.style.cssText = edge.row.style.cssText;
      button.addEventListener("click", () => select(node, true));
      parts.push(button);
    }
    const further = new Set(steps.map((step) => step.node)).size - direct.length;
    if (further) parts.push(element("p", `and ${further} more through these`, "aside"));
    if (!direct.length) parts.push(element("p", "None known", "aside"));
  }
  one("#focus").replaceChildren(...(selected ? parts : [hint]));
}

function update() {
  const roles = relatives(filter());
  highlight(roles);
  describe(roles);
}

function select(node, reveal = false) {
  selected = node;
  one("#node").value = node;
  if (one("#node").selectedIndex < 0) one("#node").value = "";
  update();
  if (reveal && boxes.has(node)) bringIntoView(all(".node:not(.dim, .indirect)"));
}

one("#controls").addEventListener("submit", (event) => event.preventDefault());
one("#cut").addEventListener("input", update);
one("#measure").addEventListener("change", update);
one("#node").addEventListener("change", (event) => select(event.target.value, true));
document.addEventListener("keydown", (event) => event.key === "Escape" && select(""));
for (const { row, source, target } of edges) {
  for (const [end, node] of Object.entries({ source, target })) {
    row.querySelector(`.${end}`).addEventListener("click", () => {
      select(node, true);
      one("#graph").scrollIntoView({ block: "nearest" });
    });
  }
}

// Zooming and dragging

const READABLE = 0.6;
const naturalWidth = Number(picture.getAttribute("width"));
let scale = 1;

function zoom(to) {
  const middle = (start, size, whole) => (start + size / 2) / whole;
  const x = middle(frame.scrollLeft, frame.clientWidth, frame.scrollWidth);
  const y = middle(frame.scrollTop, frame.clientHeight, frame.scrollHeight);
  scale = Math.min(Math.max(to, 0.02), 4);
  picture.style.width = `${Math.floor(naturalWidth * scale)}px`;
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

function bounds(shapes) {
  const rectangles = shapes.map((shape) => shape.getBoundingClientRect());
  const [left, top] = ["left", "top"].map((side) => Math.min(...rectangles.map((r) => r[side])));
  const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...rectangles.map((r) => r[side])));
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

/** The scale at which all of these shapes show. */
function fitting(shapes = [picture]) {
  const { width, height } = bounds(shapes);
  const room = parseFloat(getComputedStyle(frame).maxHeight);
  return Math.min(1.3, scale * Math.min(frame.offsetWidth / width, room / height) * 0.99);
}

function bringIntoView(shapes) {
  zoom(Math.min(Math.max(fitting(), 0.9), fitting(shapes) * 0.93));
  const [wanted, view] = [bounds(shapes), bounds([frame])];
  frame.scrollBy(wanted.x - view.x, wanted.y - view.y);
}

one("#larger").addEventListener("click", () => zoom(scale * 1.3));
one("#smaller").addEventListener("click", () => zoom(scale / 1.3));
one("#fit").addEventListener("click", () => zoom(fitting()));

let dragged = 0;
picture.draggable = false;
frame.addEventListener("pointerdown", () => (dragged = 0));
picture.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1 || event.pointerType !== "mouse") return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  frame.scrollBy(-event.movementX, -event.movementY);
});
frame.addEventListener("click", (event) => {
  const node = event.target.closest(".node")?.dataset.node ?? "";
  if (dragged < 5) select(node === selected ? "" : node);
});

// Sorting

const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(heading) {
  const table = heading.closest("table");
  const numeric = heading.classList.contains("number");
  const first = numeric ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? first;
  for (const other of all("th", table)) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent; // Empty cells last.
    return sign * (numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent));
  });
  for (const row of rows) table.tBodies[0].append(row);
}

for (const heading of all("th")) heading.addEventListener("click", () => sortBy(heading));

addEventListener("load", () => zoom(Math.max(fitting(), boxes.size ? READABLE : 0)));
update();
