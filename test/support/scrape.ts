/** Switchgear's series in a scrape, each under its name and its labels' values. */
export function seriesOf(text) {
  const series = [...text.matchAll(/^(switchgear_\w+)\{(.*)\} (\S+)$/gm)].map(([, name, labels, value]) => {
    const own = [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].filter(([, label]) => !label.startsWith('otel_'));
    const order = ['dependency', 'le', 'operation'];
    const rank = ([, label]) => (order.includes(label) ? order.indexOf(label) : order.length);
    return [[name, ...own.sort((a, b) => rank(a) - rank(b)).map((match) => match[2])].join(' '), Number(value)];
  });
  return Object.fromEntries(series);
}
