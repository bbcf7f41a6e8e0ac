// Messages, confirmations, dialogs and copy buttons.

function paragraph(message, className) {
  const element = Object.assign(document.createElement("p"), { className });
  // What a message puts in backquotes is a command.
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.append(...message.split("`").map((piece, index) => (index % 2 ? code(piece) : piece)));
  return element;
}

export function toast(message, bad = false) {
  const element = paragraph(message, bad ? "bad" : "");
  document.getElementById("toasts").replaceChildren(element);
  element.onclick = () => element.remove();
}

function clearProblem(form) {
  form?.querySelector("[data-inline]")?.remove();
  form?.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

function labelOf(field) {
  const words = [...(field?.labels?.[0]?.childNodes ?? [])].find((node) => node.nodeValue?.trim());
  return words?.nodeValue.trim() ?? field?.ariaLabel;
}

function showProblem(source, message) {
  const form = source.closest("form");
  if (!form?.checkVisibility()) return toast(message, true);
  clearProblem(form);
  // A message about one field begins with its name, which the operator knows by its label.
  const name = message.match(/^([\w.]+): /)?.[1];
  const field = form.elements[name];
  const label = labelOf(field);
  const element = Object.assign(paragraph(label ? label + message.slice(name.length) : message, "problem"), { role: "alert" });
  element.dataset.inline = "";
  form.append(element);
  if (field instanceof HTMLElement) {
    field.setAttribute("aria-invalid", "true");
    field.focus();
  }
  element.scrollIntoView({ block: "nearest" });
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.detail.requestConfig.verb === "post") clearProblem(event.target.closest("form"));
});
document.addEventListener("problem", (event) => showProblem(event.target, event.detail.message));
document.addEventListener("htmx:sendError", (event) => {
  showProblem(event.target, "The console did not answer. Check that `seatwarden up` is running, then try again.");
});
document.addEventListener("htmx:responseError", (event) => {
  showProblem(event.target, `The console refused the request: ${event.detail.xhr.statusText}.`);
});

document.addEventListener("done", (event) => {
  if (event.detail.message) toast(event.detail.message);
  event.target.closest("form[data-reset]")?.reset();
  event.target.closest("dialog")?.close();
});

document.addEventListener("htmx:confirm", (event) => {
  if (!event.detail.question) return;
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  const button = event.target.querySelector("button:not([type=button])") ?? event.target;
  dialog.querySelector("p").textContent = event.detail.question;
  dialog.querySelector(".primary").textContent = button.textContent.trim();
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && event.detail.issueRequest(true);
  dialog.showModal();
});

document.addEventListener("click", async (event) => {
  const { opens, closes, copies } = event.target.closest("button")?.dataset ?? {};
  if (opens) document.getElementById(opens).showModal();
  if (closes !== undefined) event.target.closest("dialog").close();
  if (copies) {
    await navigator.clipboard.writeText(document.getElementById(copies).textContent);
    toast("Copied.");
  }
});
