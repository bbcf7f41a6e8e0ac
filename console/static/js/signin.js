// An address without this browser's key, such as a bookmark, leads here. If the browser is signed in, it goes on.

const root = localStorage.getItem("root");
if (root && (await (await fetch(`${root}signed-in`)).json())) {
  location.replace(root + document.querySelector("main").dataset.next + location.hash);
}
