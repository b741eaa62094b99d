"""A search, run in the browser, for text that cannot be read whole."""

# Each piece of text must lie inside the nearest of the `holders` and be clipped by none of its
# ancestors, other than one that scrolls. A figure must not be broken over two lines.
FIND_CUT_OFF = """holders => {
  const faults = [], page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  const clips = part => part && (
    getComputedStyle(part).overflow === "hidden"
      && (part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1)
    || clips(part.parentElement)
  );
  for (let node; (node = walker.nextNode()); ) {
    range.selectNodeContents(node);
    const lines = [...range.getClientRects()].filter(line => line.width > 0);
    if (!node.data.trim() || !lines.length) continue;
    const box = node.parentElement.closest(holders).getBoundingClientRect();
    const isOutside = line => line.left < box.left - 1 || line.right > box.right + 1;
    const isBroken = /^[-−\\d.,e+×]+$/.test(node.data) && lines.length > 1;
    if (lines.some(isOutside) || isBroken || clips(node.parentElement)) faults.push(node.data);
  }
  return faults;
}"""
