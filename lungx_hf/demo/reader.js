// One film under the chosen models. A panel shows only the answer to its latest question.
class Reader {
  constructor(root, onDraw = () => {}) {
    Object.assign(this, { root, onDraw, film: null, finding: null, ahead: new Map() });
    this.panels = [...root.querySelectorAll(".lx-panel")].map(node => ({ node, view: "" }));
    this.viewer = new Viewer(root, () => this.panels.forEach(panel => this.sharpen(panel)));
    for (const panel of this.panels) {
      panel.node.onchange = ({ target }) => {
        if (target.name === "view") panel.view = target.value;
        else this.finding = target.value;
        this.refresh();
      };
      panel.node.onclick = ({ target }) => {
        if (target.name !== "overlay") return;
        const answer = ask("picture", { ...panel.asked, finding: panel.finding });
        save(answer, "lungx-overlay.jpg").catch(error => this.fill(panel, problem(error.message)));
      };
    }
  }

  // `film` is an id, a promise of one, or null. `next` is read ahead.
  async open(film, next) {
    const opening = (this.film = Promise.resolve(film));
    this.root.classList.toggle("lx-open", Boolean(film));
    this.viewer.zoomBy(0);
    for (const panel of this.panels) this.wait(panel, null);
    try {
      const id = await opening;
      if (this.film !== opening) return;
      this.film = id;
      await this.refresh();
      if (next && this.film === id) this.readAhead(next);
    } catch (error) {
      if (this.film !== opening) return;
      this.fill(this.panels[0], problem(error.message));
      this.fill(this.panels[1], "");
    }
  }

  readAhead(film) {
    const [asked] = this.questions(film);
    this.ahead = new Map([[JSON.stringify(asked), this.fetch(asked)]]);
  }

  questions(film) {
    return chosenModels().map((model, i) => film && model && { film, model, view: this.panels[i].view });
  }

  fetch(asked) {
    const text = ask("reading", asked).then(answer => answer.text());
    return text.catch(error => problem(error.message));
  }

  refresh() {
    if (this.film instanceof Promise) return;
    return Promise.all(this.questions(this.film).map(async (asked, i) => {
      const [panel, key] = [this.panels[i], JSON.stringify(asked)];
      if (!asked) return this.wait(panel, null), this.fill(panel, "");
      if (key === JSON.stringify(panel.asked)) return this.draw(panel);
      this.wait(panel, asked);
      const answer = this.ahead.get(key) ?? this.fetch(asked);
      this.ahead.delete(key);
      const content = await answer;
      if (panel.asked === asked) this.fill(panel, content);
    }));
  }

  wait(panel, asked) {
    panel.asked = asked;
    panel.node.ariaBusy = "true";
  }

  fill(panel, content) {
    const { node } = panel, focused = document.activeElement;
    const again = node.contains(focused) && (focused.name ? `[name=${focused.name}]` : ".lx-stage");
    const unfolded = node.querySelector("details[open]");
    node.innerHTML = content;
    node.ariaBusy = "false";
    if (unfolded) node.querySelector("details")?.setAttribute("open", "");
    this.draw(panel);
    this.viewer.draw();
    if (again) (node.querySelector(`${again}:checked`) ?? node.querySelector(again))?.focus();
  }

  // A model that lacks the chosen finding shows its main one.
  draw(panel) {
    const choices = [...panel.node.querySelectorAll("[name=finding]")];
    const chosen = choices.find(choice => choice.value === this.finding) ?? choices[0];
    if (chosen) chosen.checked = true;
    panel.finding = chosen?.value;
    for (const part of panel.node.querySelectorAll("[data-for]")) {
      part.hidden = part.dataset.for !== panel.finding;
    }
    this.onDraw();
  }

  async sharpen({ node, asked }) {
    const picture = node.querySelector(".lx-film");
    if (!picture || picture.dataset.detail || node.ariaBusy === "true") return;
    picture.dataset.detail = "asked";
    const answer = await ask("picture", { film: asked.film, model: asked.model }).catch(() => null);
    if (!answer) return;
    picture.src = URL.createObjectURL(await answer.blob());
    await picture.decode();
    URL.revokeObjectURL(picture.src);
    picture.dataset.detail = "full";
  }
}

function problem(message) {
  const box = make("div", { className: "lx-problem", role: "alert" });
  box.append(make("h2", { textContent: "No score" }), make("p", { textContent: message }));
  return box.outerHTML;
}
