// Many films: uploading, scoring a few at a time, sorting, stepping and marking.
class Worklist {
  static BATCH = 8;
  static UPLOADS = 3;
  static MARKS = { y: "1", n: "0", u: "" };

  constructor(root) {
    Object.assign(this, { root, films: new Map(), shown: [], findings: [], sending: 0, epoch: 0 });
    for (const id of ["table", "sort", "filter", "summary", "notice", "marks", "clear"]) {
      this[id] = root.querySelector(`#${id}`);
    }
    this.reader = new Reader(root.querySelector(".lx-reader"), () => this.showChosenMark());
    for (const [id, name, marks] of JSON.parse(sessionStorage.lungxFilms ?? "[]")) this.enter(id, name, { marks });
    this.sort.onchange = this.filter.onchange = () => this.draw();
    this.table.onclick = ({ target }) => this.open(this.films.get(target.closest(".lx-row")?.dataset.id));
    this.marks.onchange = ({ target }) => this.mark(target.name, target.value);
    this.clear.onclick = () => this.empty();
    document.addEventListener("keydown", event => root.offsetParent && this.key(event));
    for (const button of root.querySelectorAll("[data-download]")) button.onclick = () => this.download(button);
    this.offerFindings([]);
    this.score();
  }

  // A film that comes again keeps its place and its marks.
  enter(id, name, more = {}) {
    const node = make("div", { className: "lx-row", role: "option", id: `row-${id}` });
    node.dataset.id = id;
    const film = this.films.get(id) ?? { id, node, marks: {} };
    this.films.set(id, Object.assign(film, { name, rows: {}, failure: null }, more));
    if (film === this.current) this.open(film, false);
  }

  async add(files) {
    const { films, bytes, limit } = this.root.dataset, epoch = this.epoch;
    const sendable = files.filter(({ file }) => file.size <= bytes);
    if (files.length > films || sendable.reduce((sum, { file }) => sum + file.size, 0) > bytes) {
      return this.tell(`Nothing was added: an upload may hold ${limit}. Add the films in parts.`);
    }
    this.tell("");
    const waiting = files.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const sent = [];
    this.sending += files.length;
    while (epoch === this.epoch && (waiting.length || sent.length)) {
      while (waiting.length && sent.length < Worklist.UPLOADS) {
        const next = waiting.shift();
        sent.push(sendFile(next, this.root.dataset).catch(error => [next.name, error.message]));
      }
      const answer = await sent.shift();
      if (epoch !== this.epoch) return;
      if (Array.isArray(answer)) this.enter(`failed-${this.films.size}`, answer[0], { failure: answer[1] });
      else for (const [id, name] of Object.entries(answer)) this.enter(id, name);
      this.sending -= 1;
      this.score();
    }
    this.store();
  }

  row(film, model = chosenModels()[0]) {
    if (film.failure) return { status: "error", note: film.failure, flagged: [], scores: {}, chances: {} };
    return film.rows[model];
  }

  async score() {
    this.drawSoon();
    if (this.scoring) return;
    this.scoring = true;
    for (let size = 1; ; size = Worklist.BATCH) {
      const [model] = chosenModels();
      const batch = [...this.films.values()].filter(film => !this.row(film, model)).slice(0, size);
      if (!batch.length) break;
      try {
        const rows = await (await ask("rows", { model }, batch.map(film => film.id))).json();
        for (const film of batch) {
          if (rows[film.id].status) film.rows[model] = rows[film.id];
          else film.failure = rows[film.id];
        }
      } catch (error) {
        for (const film of batch) film.failure = error.message;
      }
      this.drawSoon();
    }
    this.scoring = false;
    if (!this.sending) this.draw();
  }

  // No row of the last model may stay under the new one's name.
  changeModel() {
    this.draw();
    this.score();
    this.reader.refresh();
  }

  // A longer list takes longer to draw, so it is drawn less often.
  drawSoon() {
    this.timer ??= setTimeout(() => this.draw(), this.shown.length ? 100 + this.shown.length / 2 : 0);
  }

  draw() {
    this.timer = clearTimeout(this.timer);
    const scored = [...this.films.values()].filter(film => this.row(film));
    const findings = scored.map(film => this.row(film).findings).find(Boolean);
    if (findings && String(findings) !== String(this.findings)) this.offerFindings(findings);
    const keep = {
      all: () => true,
      flagged: film => this.row(film).flagged.length,
      refused: film => this.row(film).status !== "ok",
      unmarked: film => this.row(film).status === "ok" && (film === this.current || !Object.keys(film.marks).length),
    };
    const by = this.sort.value, score = film => this.row(film).scores[by] ?? -1;
    this.shown = scored.filter(keep[this.filter.value]).sort((a, b) => score(b) - score(a));
    let place = this.table.firstChild;
    for (const film of this.shown) {
      this.drawRow(film, by || this.findings[0]);
      if (film.node === place) place = place.nextSibling;
      else this.table.insertBefore(film.node, place);
    }
    while (place) [place] = [place.nextSibling, place.remove()];
    const count = name => `${scored.filter(keep[name]).length} ${this.filter.querySelector(`[value=${name}]`).text}`;
    const total = this.films.size + this.sending;
    const progress = scored.length < total ? `Scoring: ${scored.length} of ${total} files.` : `${total} ${total === 1 ? "file" : "files"}:`;
    this.summary.textContent = total ? `${progress} ${count("flagged")}, ${count("refused")}.` : "";
    if (!this.current && this.shown.length) this.open(this.shown[0], false);
  }

  drawRow(film, finding) {
    const { status, flagged, note, chances } = this.row(film);
    const result = status !== "ok" ? `✕ ${status}` : flagged.length ? `▲ ${flagged.join(", ")}` : "nothing flagged";
    const marks = Object.entries(film.marks).map(([name, value]) => (value ? name : `no ${name}`)).join(", ");
    const cells = {
      file: film.name, chance: chances[finding] ? `${finding} ${chances[finding]}` : "",
      flags: [result, note].filter(Boolean).join(": "), marked: marks && `✎ ${marks}`,
    };
    if (film.drawn === (film.drawn = JSON.stringify(cells))) return;
    film.node.classList.toggle("lx-flagged", flagged.length > 0);
    film.node.replaceChildren(...Object.entries(cells).map(
      ([kind, textContent]) => make("span", { className: `lx-${kind}`, textContent })));
  }

  offerFindings(findings) {
    this.findings = findings;
    const by = this.sort.value;
    this.sort.replaceChildren(new Option("order of upload", ""), ...findings.map(n => new Option(n, n, false, n === by)));
    this.marks.lastChild.replaceChildren(...findings.map(name => {
      const label = make("label", { textContent: `${name} ` }), select = make("select", { name });
      select.append(new Option("unknown", ""), new Option("present", "1"), new Option("absent", "0"));
      return label.append(select), label;
    }));
    this.showMarks();
  }

  open(film, scroll = true) {
    this.current?.node.removeAttribute("aria-selected");
    this.current = film;
    this.showMarks();
    if (!film) return this.reader.open(null);
    film.node.ariaSelected = "true";
    this.table.setAttribute("aria-activedescendant", film.node.id);
    if (scroll) film.node.scrollIntoView({ block: "nearest" });
    const next = this.shown[this.shown.indexOf(film) + 1];
    const failed = film.failure && Promise.reject(new Error(`${film.name}: ${film.failure}`));
    this.reader.open(failed || film.id, next?.failure ? null : next?.id);
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
    const key = event.key.toLowerCase(), arrows = event.target === this.table && { arrowdown: 1, arrowup: -1 };
    const step = { j: 1, k: -1, ...arrows }[key];
    const next = step && this.shown[Math.max(0, this.shown.indexOf(this.current) + step)];
    if (next) this.open(next, event.target === this.table || innerWidth > 1000);
    if (step) event.preventDefault();
    if (key in Worklist.MARKS && !this.marks.hidden) this.mark(this.chosenFinding(), Worklist.MARKS[key]);
  }

  chosenFinding() {
    return this.findings.includes(this.reader?.finding) ? this.reader.finding : this.findings[0];
  }

  mark(finding, value) {
    if (value) this.current.marks[finding] = Number(value);
    else delete this.current.marks[finding];
    this.store();
    this.showMarks();
    this.draw();
  }

  showMarks() {
    this.marks.hidden = !this.current || Boolean(this.current.failure) || !this.findings.length;
    for (const select of this.marks.elements) select.value = this.current?.marks[select.name] ?? "";
    this.showChosenMark();
  }

  showChosenMark() {
    for (const { name, parentNode } of this.marks.elements) {
      parentNode.classList.toggle("lx-chosen", name === this.chosenFinding());
    }
  }

  marked() {
    return [...this.films.values()].filter(film => Object.keys(film.marks).length);
  }

  store() {
    const uploaded = [...this.films.values()].filter(film => !film.id.startsWith("failed"));
    sessionStorage.lungxFilms = JSON.stringify(uploaded.map(film => [film.id, film.name, film.marks]));
  }

  async download(button) {
    const kind = button.dataset.download, [model] = chosenModels();
    const marks = Object.fromEntries(this.marked().map(film => [film.name, film.marks]));
    if (kind === "labels" && !Object.keys(marks).length) return this.tell("No film is marked yet.");
    const isTable = kind === "table" || kind === "labels";
    const question = isTable ? { model } : { model, kind, finding: this.chosenFinding() ?? "" };
    this.tell("Preparing the download…");
    try {
      await save(ask(isTable ? kind : "archive", question, marks), `lungx-${kind}.${isTable ? "csv" : "zip"}`);
      this.tell("");
    } catch (error) {
      this.tell(error.message);
    }
  }

  async empty() {
    if (this.marked().length && !confirm("Your labels go too. Have you downloaded them?")) return;
    Object.assign(this, { films: new Map(), sending: 0, epoch: this.epoch + 1 });
    this.store();
    this.open(null);
    this.draw();
    this.tell("");
    await ask("clear", {}, {}).catch(error => this.tell(error.message));
  }

  tell(message) {
    Object.assign(this.notice, { textContent: message, hidden: !message });
  }
}
