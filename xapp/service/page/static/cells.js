// The cells: counts over all of them, filters where there are many, and a card for each that is listed.

import { read } from "./api.js";
import { CellCard, faultNote } from "./cell.js";
import { fill, find, keep } from "./dom.js";
import * as format from "./format.js";

const OPEN_CELLS = 3;

export class CellsSection {
  constructor(onChange) {
    this.onChange = onChange;
    this.root = find("#cells");
    this.form = find("form", this.root);
    this.cards = new Map();
    this.first = 0;
    const turnTo = (first) => {
      this.first = first;
      onChange();
    };
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.oninput = () => turnTo(0);
    this.form.elements.previous.onclick = () => turnTo(Math.max(this.page.first - this.listed, 0));
    this.form.elements.next.onclick = () => turnTo(this.page.first + this.listed);
  }

  async poll(news) {
    const { text, troubled } = this.form.elements;
    const query = new URLSearchParams({ text: text.value.trim(), troubled: troubled.checked, first: this.first });
    this.page = news.has_cells ? await read(`page/cells?${query}`) : null;
  }

  show(news, about) {
    const { page } = this;
    this.listed = about.listed_cells;
    this.root.hidden = !page;
    const cells = new Map(page?.cells.map((cell) => [cell.name, cell]));
    const make = (name) => new CellCard(name, page.found <= OPEN_CELLS, this.onChange);
    keep(find(".cell-cards"), this.cards, [...cells.keys()], make);
    if (!page) return;

    for (const [name, cell] of cells) this.cards.get(name).show(cell);
    fill(find("#cell-counts"), counted(page));
    fill(find(".faults", this.root), ...page.faults.map(faultNote));
    fill(find("#unrecorded"), news.why_unrecorded && `Nothing is being recorded: ${news.why_unrecorded}`);
    const { text, troubled, previous, next } = this.form.elements;
    const last = page.first + page.cells.length;
    this.form.hidden = page.counts.cells <= OPEN_CELLS && !text.value && !troubled.checked;
    fill(find("output", this.form), page.found ? `${page.first + 1}–${last} of ${format.count(page.found)}` : "None");
    previous.ariaDisabled = String(!page.first);
    next.ariaDisabled = String(last >= page.found);
  }
}

function counted({ counts: { cells, reporting, applying, missing, faulty }, other_nodes }) {
  const [all, n] = [format.plural(cells, "cell"), format.count];
  const states = `${n(reporting)} reporting, ${n(applying)} applying, ${n(missing)} missing an SLA, ${n(faulty)} with a fault`;
  const others = other_nodes ? ` Connected, but in no cell: ${format.plural(other_nodes, "E2 node")}.` : "";
  return `${all}: ${states}.${others}`;
}
