/** Makes the files' buttons work, and has a link to a file open it. */
export function offerFiles(): void {
  for (const details of document.querySelectorAll('details')) {
    const [code, status] = [details.querySelector('pre'), details.querySelector('[role="status"]')];
    if (code === null || status === null) continue;
    const text = code.textContent ?? '';
    details.querySelector('[data-copy]')?.addEventListener('click', async () => {
      status.textContent = await copy(text, code);
    });
    const saving = details.querySelector<HTMLElement>('[data-save]');
    saving?.addEventListener('click', () => save(text, saving.dataset.save ?? ''));
    // A browser's own copy of a selection drops the last line end.
    code.addEventListener('copy', (event) => {
      if (getSelection()?.getRangeAt(0).toString() !== text) return;
      event.clipboardData?.setData('text/plain', text);
      event.preventDefault();
    });
  }
  for (const link of document.querySelectorAll<HTMLAnchorElement>('a[href^="#file-"]'))
    link.addEventListener('click', () => document.querySelector(link.hash)?.setAttribute('open', ''));
}

/** Copies a file, and gives the words that say how it went. */
async function copy(text: string, code: HTMLElement): Promise<string> {
  try {
    await navigator.clipboard.writeText(text);
    return 'Copied';
  } catch {
    // A page that is served without TLS has no clipboard.
    getSelection()?.selectAllChildren(code);
    return 'Selected: now copy it';
  }
}

function save(text: string, name: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
}
