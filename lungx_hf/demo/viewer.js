// Zooming, panning and windowing. It sets styles on the reader, so every film in it moves alike.
class Viewer {
  constructor(root, wantDetail) {
    Object.assign(this, { root, wantDetail, zoom: 1, x: 0, y: 0 });
    const tools = root.querySelector(".lx-tools");
    this.controls = Object.fromEntries([...tools.querySelectorAll("input")].map(i => [i.name, i]));
    tools.oninput = () => this.draw();
    tools.onclick = ({ target }) => {
      if (target.dataset.zoom) this.zoomBy(Number(target.dataset.zoom));
      if ("reset" in target.dataset) this.reset();
    };
    const onStage = (type, act) => root.addEventListener(type, event => {
      const stage = event.target.closest(".lx-stage");
      if (stage) act.call(this, event, stage);
    }, { passive: false });
    onStage("wheel", this.wheel);
    onStage("keydown", this.key);
    onStage("pointermove", this.drag);
    onStage("pointerdown", (event, stage) => stage.setPointerCapture(event.pointerId));
    onStage("contextmenu", event => event.preventDefault());
    this.draw();
  }

  // Until the film has the focus, the wheel scrolls the page. A pinch arrives as Ctrl and wheel.
  wheel(event, stage) {
    if (!event.ctrlKey && document.activeElement !== stage) return;
    event.preventDefault();
    const { left, top, width, height } = stage.getBoundingClientRect();
    const [x, y] = [(event.clientX - left) / width, (event.clientY - top) / height];
    this.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, x, y);
  }

  key(event) {
    const act = {
      "+": () => this.zoomBy(1.5), "=": () => this.zoomBy(1.5), "-": () => this.zoomBy(1 / 1.5),
      0: () => this.reset(),
      ArrowLeft: () => this.pan(0.1, 0), ArrowRight: () => this.pan(-0.1, 0),
      ArrowUp: () => this.pan(0, 0.1), ArrowDown: () => this.pan(0, -0.1),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  }

  // The left button pans, and the right one windows, as in a DICOM viewer.
  drag(event, stage) {
    if (!stage.hasPointerCapture(event.pointerId)) return;
    if (event.buttons === 2) {
      this.controls.width.valueAsNumber += event.movementX / 2;
      this.controls.level.valueAsNumber += event.movementY / 2;
      this.draw();
    } else this.pan(event.movementX / stage.clientWidth, event.movementY / stage.clientHeight);
  }

  // Places are shares of the stage. The point at x, y stays where it is.
  zoomBy(factor, x = 0.5, y = 0.5) {
    const growth = Math.min(12, Math.max(1, this.zoom * factor)) / this.zoom;
    this.zoom *= growth;
    this.pan((x - this.x) * (1 - growth), (y - this.y) * (1 - growth));
  }

  pan(x, y) {
    const inside = place => Math.min(0, Math.max(1 - this.zoom, place));
    [this.x, this.y] = [inside(this.x + x), inside(this.y + y)];
    this.draw();
  }

  reset() {
    for (const range of [this.controls.level, this.controls.width]) range.value = range.defaultValue;
    this.zoomBy(0);
  }

  draw() {
    const { root, controls } = this;
    const [level, width] = [controls.level.value / 100, controls.width.value / 100];
    for (const channel of root.querySelectorAll("feComponentTransfer > *")) {
      channel.setAttribute("slope", 1 / width);
      channel.setAttribute("intercept", 0.5 - level / width);
    }
    const [windowed, zoomed] = [level !== 0.5 || width !== 1, this.zoom > 1.01];
    root.style.setProperty("--window", windowed ? `url(#${root.id}-window)` : "none");
    root.style.setProperty("--move", `translate(${100 * this.x}%, ${100 * this.y}%) scale(${this.zoom})`);
    root.style.setProperty("--zoom", this.zoom);
    root.style.setProperty("--map", controls.map.value / 100);
    root.classList.toggle("lx-zoomed", zoomed);
    root.classList.toggle("lx-with-boxes", controls.boxes.checked);
    root.classList.toggle("lx-with-lungs", controls.lungs.checked);
    if (windowed || zoomed) this.wantDetail();
  }
}
