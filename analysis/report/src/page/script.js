function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function save(figure, format) {
  const svg = figure.querySelector("svg");
  const name = figure.getAttribute("aria-label").replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase() + "." + format;
  const source = new XMLSerializer().serializeToString(svg);
  if (format === "svg") return download(new Blob([source], { type: "image/svg+xml" }), name);
  const image = Object.assign(new Image(), { src: "data:image/svg+xml," + encodeURIComponent(source) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => download(png, name));
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.save) save(target.closest("figure"), target.dataset.save);
});

document.addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const row of target.closest("section").querySelectorAll("tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});
