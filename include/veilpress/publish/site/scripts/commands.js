// The commands for verifying get this page's own address, so that they can be pasted as they are.

const forShell = (text) => (/^[\w%+,./:=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "%27")}'`);

for (const blank of document.querySelectorAll("#verify var")) {
  blank.textContent = forShell(new URL(".", location.href).href.replace(/\/$/, ""));
}
byId("blanks").hidden = true;
