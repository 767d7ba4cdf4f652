"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, textContent, className = "") =>
  Object.assign(document.createElement(tag), { textContent, className });
const figure = (count) => count.toLocaleString("en");
const collator = new Intl.Collator(undefined, { numeric: true });

document.body.classList.add("scripted");

const frame = one("#picture");
const picture = frame.firstElementChild;
const boxes = new Map(all(".node").map((box) => [box.dataset.node, box]));
const names = new Map(all("#names option").map((option) => [option.dataset.node, option.value]));

// The edge table is the one source of facts. An earlier value of a column is a node of its own.
const edges = all("#edges tbody tr").map((row) => ({ ...row.dataset, row, shapes: [] }));
const byNumber = new Map(edges.map((edge) => [edge.edge, edge]));
for (const shape of all("[data-edge]", frame)) byNumber.get(shape.dataset.edge).shapes.push(shape);
for (const { source, row } of edges) names.set(source, row.querySelector(".source").textContent);

let selected = "";

// Filtering and highlighting

/** Marks the edges that pass the slider, and gives its rule in words. */
function filter() {
  const measure = one("#measure").value;
  const share = one("#cut").value / 100;
  // Strengths have no common range, so the slider runs through their quantiles.
  const sizes = edges.map((edge) => Number(edge.strength)).sort((a, b) => a - b);
  const quantile = share && sizes.length ? sizes[Math.round(share * (sizes.length - 1))] : 0;
  const least = measure === "support" ? share : quantile;
  for (const edge of edges) edge.kept = Number(edge[measure]) >= least;
  const level = measure === "support" ? `${one("#cut").value}%` : Number(least.toPrecision(2));
  return share ? `with a ${one("#measure").selectedOptions[0].text} of ${level} or more` : "";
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

function relatives(among) {
  const arrows = among.filter((edge) => edge.direction === "directed");
  const linked = among
    .filter((edge) => edge.direction !== "directed")
    .filter((edge) => edge.source === selected || edge.target === selected)
    .map((edge) => ({ edge, node: edge.source === selected ? edge.target : edge.source, direct: true }));
  return { cause: follow(arrows, "target", "source"), effect: follow(arrows, "source", "target"), linked };
}

/** Other edges are hidden and not faded, because a pale edge is one with little support. */
function highlight(kept) {
  const marks = new Map([[selected, ["selected"]]]);
  const drawn = new Set(selected ? [] : kept);
  for (const [role, steps] of Object.entries(relatives(kept))) {
    for (const { edge, node, direct } of steps) {
      if (direct || !marks.has(node)) marks.set(node, direct ? [role] : [role, "indirect"]);
      drawn.add(edge);
    }
  }
  for (const [node, box] of boxes) box.setAttribute("class", ["node", ...(marks.get(node) ?? [])].join(" "));
  for (const edge of edges) {
    for (const shape of edge.shapes) shape.classList.toggle("cut", !drawn.has(edge));
    edge.row.classList.toggle("cut", !edge.kept);
    edge.row.classList.toggle("selected", edge.column === selected || edge.target === selected);
  }
  return drawn.size;
}

const TITLES = { cause: "Causes", effect: "Effects", linked: "Linked, with no sure arrow" };

function nameButton(node) {
  const button = element("button", names.get(node));
  button.addEventListener("click", () => select(node, true));
  return button;
}

function entry({ edge, node }) {
  const cell = (name) => edge.row.querySelector(`.${name}`);
  const labelled = (td) => td?.firstChild && `${td.dataset.title} ${td.firstChild.data.trim()}`;
  const facts = [
    ...["strength", "support"].map(cell).map(labelled),
    edge.direction === "directed" && labelled(cell("forward"))?.concat(edge.uncertain ? " (uncertain)" : ""),
    !edge.kept && "hidden by the filter",
  ];
  const item = element("div", "", "entry");
  item.style.cssText = edge.row.style.cssText;
  item.append(nameButton(node), element("p", cell("meaning")?.textContent));
  item.append(element("p", facts.filter(Boolean).join(" · "), "aside"));
  return item;
}

/** The panel tells of the whole graph, whatever the filter hides. */
function describe() {
  const parts = [element("h3", names.get(selected))];
  for (const [role, steps] of Object.entries(relatives(edges))) {
    const direct = steps.filter((step) => step.direct);
    if (role === "linked" && !direct.length) continue;
    const group = element("div", "");
    parts.push(group);
    group.append(element("h4", TITLES[role], role), ...direct.map(entry));
    if (!direct.length) group.append(element("p", "No arrow shows any.", "aside"));
    const further = new Set(steps.map((step) => step.node));
    for (const { node } of direct) further.delete(node);
    if (further.size) {
      const list = element("p", `Indirect ${role}s: `, "further");
      const ordered = [...further].sort((a, b) => collator.compare(names.get(a), names.get(b)));
      for (const [k, node] of ordered.entries()) list.append(k ? ", " : "", nameButton(node));
      group.append(list);
    }
  }
  one("#focus").replaceChildren(...(selected ? parts : []));
}

function update() {
  const rule = filter();
  const kept = edges.filter((edge) => edge.kept);
  const drawn = highlight(kept);
  const rules = [rule, selected && `that lead to or from ${names.get(selected)}`].filter(Boolean);
  const told = (count, how) => `Showing ${figure(count)} of ${figure(edges.length)} edges: those ${how}.`;
  let status = rules.length ? told(drawn, rules.join(" ")) : "Select a column to see its causes and effects.";
  if (!boxes.size) status = rule ? "The filter acts on the table below." : "Find a column to list its causes and effects.";
  one("#shown").value = status;
  one("#stage").classList.toggle("listing", Boolean(selected) && !boxes.size);
  one("#everything").hidden = !rules.length;
  Object.assign(one("#filtered"), { hidden: !rule, textContent: told(kept.length, rule) });
  describe();
}

function select(node, reveal = false) {
  selected = node;
  one("#search").value = names.get(node) ?? "";
  update();
  tellOfMore();
  if (!boxes.has(node)) return;
  if (reveal) bringIntoView();
  else if (boxes.get(node).getBoundingClientRect().right > frame.getBoundingClientRect().right) {
    centre([boxes.get(node)]); // The panel has opened over it.
  }
}

/** The name itself, or else the first that starts with the text, or else that holds it. */
function search(text) {
  const wanted = text.trim().toLowerCase();
  const tests = [
    (name) => name === text,
    (name) => name.toLowerCase() === wanted,
    (name) => name.toLowerCase().startsWith(wanted),
    (name) => name.toLowerCase().includes(wanted),
  ];
  const [found] = tests.flatMap((test) => [...names].filter(([, name]) => test(name)));
  if (!wanted) select("");
  else if (found) select(found[0], true);
  else one("#shown").value = `No column is named like “${text}”.`;
}

one("#controls").addEventListener("submit", (event) => event.preventDefault());
one("#search").addEventListener("change", (event) => search(event.target.value));
one("#search").addEventListener("focus", (event) => event.target.select());
one("#search").addEventListener("input", ({ target, inputType }) => {
  // Picking from the list is no typing. While typing, "x1" may be on its way to "x10".
  if (!target.value || !inputType || inputType === "insertReplacementText") search(target.value);
});
one("#cut").addEventListener("input", update);
one("#measure").addEventListener("change", update);
one("#everything").addEventListener("click", () => {
  one("#cut").value = 0;
  select("");
});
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

const READABLE = 0.9; // the scale at which names are 12 pixels high
const naturalWidth = Number(picture.getAttribute("width"));
let scale = 1;

function bounds(shapes) {
  const rectangles = shapes.map((shape) => shape.getBoundingClientRect());
  const [left, top] = ["left", "top"].map((side) => Math.min(...rectangles.map((r) => r[side])));
  const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...rectangles.map((r) => r[side])));
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

function centre(shapes) {
  const [wanted, view] = [bounds(shapes), bounds([frame])];
  frame.scrollBy(wanted.x - view.x, wanted.y - view.y);
}

function tellOfMore() {
  one("#more").hidden = frame.scrollWidth <= frame.clientWidth && frame.scrollHeight <= frame.clientHeight;
}

/** Around the selected column, or else the middle of the view. */
function zoom(to) {
  const middle = (start, size, whole) => (start + size / 2) / whole;
  const x = middle(frame.scrollLeft, frame.clientWidth, frame.scrollWidth);
  const y = middle(frame.scrollTop, frame.clientHeight, frame.scrollHeight);
  scale = Math.min(Math.max(to, 0.005), 4);
  picture.style.width = `${Math.floor(naturalWidth * scale)}px`;
  tellOfMore();
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
  if (boxes.has(selected)) centre([boxes.get(selected)]);
}

/** The scale at which all of these shapes show. */
function fitting(shapes = [picture]) {
  const { width, height } = bounds(shapes);
  const room = parseFloat(getComputedStyle(frame).maxHeight);
  return Math.min(1.3, scale * Math.min(frame.offsetWidth / width, room / height) * 0.99);
}

/** The selected column, with its neighbours too if they fit at a size that can be read. */
function bringIntoView() {
  const near = all(".node:is(.selected, .cause, .effect, .linked):not(.indirect)");
  zoom(Math.max(fitting(), READABLE));
  if (fitting(near) >= scale) centre(near);
}

one("#larger").addEventListener("click", () => zoom(scale * 1.3));
one("#smaller").addEventListener("click", () => zoom(scale / 1.3));
one("#fit").addEventListener("click", () => zoom(fitting()));
addEventListener("resize", tellOfMore);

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

for (const button of all("th button")) button.addEventListener("click", () => sortBy(button.parentNode));

// A large drawing opens on its strongest edge, at a size that can be read.
addEventListener("load", () => {
  zoom(Math.max(fitting(), READABLE));
  if (boxes.size && edges.length) centre([boxes.get(edges[0].target)]);
});
update();
