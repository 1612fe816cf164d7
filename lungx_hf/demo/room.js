// Talking to the server, and joining the page's parts.
const randomHex = () => [...crypto.getRandomValues(new Uint32Array(6))].map(n => n.toString(16).padStart(8, "0"));
const secret = (sessionStorage.lungxVisitor ??= randomHex().join(""));
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const choosers = () => ["model", "other-model"].map(id => document.getElementById(id));
const chosenModels = () => choosers().map(chooser => chooser.value);

async function ask(route, question, body) {
  const asJson = body && !(body instanceof Blob);
  const answer = await fetch(`${window.gradio_config.root}/room/${route}?${new URLSearchParams(question)}`, {
    method: body ? "POST" : "GET",
    headers: { "X-Visitor": secret, ...(asJson && { "Content-Type": "application/json" }) },
    body: asJson ? JSON.stringify(body) : body,
    cache: "no-store",
  }).catch(() => Promise.reject(new Error("The file could not be sent, or the server does not answer.")));
  if (answer.status === 401) throw new Error("You are logged out. Reload the page.");
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

async function save(answer, name) {
  const href = URL.createObjectURL(await (await answer).blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function filesIn(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [folder, found] = [entry.createReader(), []];
  for (let part; (part = await new Promise((...ends) => folder.readEntries(...ends))).length; ) {
    for (const child of part) found.push(...(await filesIn(child)));
  }
  return found;
}

// Files arrive from the tab's buttons, or are dropped anywhere on it.
function takeFiles(root, take) {
  for (const input of root.querySelectorAll("input[type=file]")) {
    input.onchange = () => {
      take([...input.files].map(file => ({ file, name: file.webkitRelativePath || file.name })));
      input.value = "";
    };
  }
  root.ondragover = event => event.preventDefault();
  root.ondrop = async event => {
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter(item => item.kind === "file");
    const found = items.map(item => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesIn(entry) : { file, name: file.name };
    });
    take((await Promise.all(found)).flat());
  };
}

function onModelChange(act) {
  document.addEventListener("change", ({ target }) => choosers().includes(target) && act());
}

// The server would refuse it too, but a browser hears of that only once all of it is sent.
async function sendFile({ file, name }, limits, single = false) {
  if (file.size > limits.bytes) throw new Error(`it is past the limit of an upload, ${limits.limit}`);
  return (await ask("upload", { name, single }, file)).json();
}

// Gradio calls each of these when it has drawn that tab.
window.lungx = {
  oneFilm(root) {
    const reader = new Reader(root.querySelector(".lx-reader"));
    let arrived = Promise.resolve();
    takeFiles(root, files => {
      const send = async () => {
        if (files.length > 1) throw new Error("These are several files. Add them under Many films.");
        const named = error => Promise.reject(new Error(`${files[0].name}: ${error.message}`));
        return Object.keys(await sendFile(files[0], root.dataset, true).catch(named))[0];
      };
      // The server keeps the film that arrives last, so they must arrive in order.
      if (files.length) reader.open((arrived = arrived.then(send, send)));
    });
    for (const button of root.querySelectorAll("[data-film]")) button.onclick = () => reader.open(button.dataset.film);
    onModelChange(() => reader.refresh());
    root.classList.add("lx-ready");
  },

  manyFilms(root) {
    const worklist = new Worklist(root);
    takeFiles(root, files => worklist.add(files));
    onModelChange(() => worklist.changeModel());
    root.classList.add("lx-ready");
  },
};
