import sax from 'sax';
import { MAX_DEPTH } from '../decode/json-document.ts';
import type { Row } from '../decode/row.ts';
import { watchingFlags } from '../decode/table-flags.ts';
import { LogError, type LogFormat, type LogReader, MAX_ROW_LENGTH, Unreadable } from '../log-format.ts';
import { isTransaction, notSaved, sampleReader } from './jmeter-rows.ts';

/** A sample's attributes and child elements, by the headings that JMeter gives them in CSV. */
const ATTRIBUTES = {
  timeStamp: 'ts',
  elapsed: 't',
  label: 'lb',
  responseCode: 'rc',
  responseMessage: 'rm',
  success: 's',
  threadName: 'tn',
  Hostname: 'hn',
  Latency: 'lt',
};
const ELEMENTS = { URL: 'java.net.url', method: 'method' };
const HEADINGS = [...Object.keys(ATTRIBUTES), ...Object.keys(ELEMENTS)];
const KEYS = [...Object.values(ATTRIBUTES), ...Object.values(ELEMENTS)];
const KEPT_ELEMENTS = new Set(Object.values(ELEMENTS));

/** JMeter's results as XML. */
export const jmeterXml: LogFormat = {
  name: 'JMeter XML',
  isTable: true,
  open(text, options): LogReader | undefined {
    if (!/^\s*</.test(text.head) || !text.head.includes('<testResults')) return undefined;
    const samples: Row[] = [];
    sampleParser(text.path, (row) => samples.push(row)).write(text.head);
    const untimed = samples.length > 0 && samples.every((row) => row[HEADINGS.indexOf('elapsed')] === undefined);
    if (untimed && options.durationColumn === undefined) throw notSaved(text.path, 'elapsed times', 'time');
    const head = { where: text.path, headings: HEADINGS, samples, commaCountry: false };
    const read = watchingFlags(text, options, (given, warn) => sampleReader(head, given, warn));

    return async (sink) => {
      const parser = sampleParser(text.path, (row, line) => sink(read(row), line, false));
      for await (const chunk of text.chunks) parser.write(chunk);
      parser.end((line) => sink(new Unreadable('the XML is truncated here'), line, true));
    };
  },
};

interface Element {
  readonly name: string;
  readonly values: Record<string, string | undefined>;
  readonly line: number;
  /** What the samples inside it are: parts of this one call, or calls of their own. */
  holds: 'parts' | 'calls' | undefined;
}

interface SampleParser {
  write(chunk: string): void;
  end(onCut: (line: number) => void): void;
}

const isSample = ({ name }: Element): boolean => name === 'httpsample' || name === 'sample';

/** Finds the samples that are calls. A sample includes its redirects, resources and numbered parts; any other parent is a transaction. */
function sampleParser(path: string, take: (row: Row, line: number) => void): SampleParser {
  // JMeter writes response bodies with characters that strict XML forbids.
  const parser = sax.parser(false, { lowercase: true, noscript: true } as sax.SAXOptions);
  const open: Element[] = [];
  const fail = (why: string): never => {
    throw new LogError(`${path}:${parser.line + 1}: ${why}`);
  };

  parser.onerror = ({ message }) => fail(`the XML can't be read here (${message.split('\n', 1)[0]}); export it again`);
  parser.onopentag = ({ name, attributes }) => {
    const values = attributes as Element['values'];
    const element: Element = {
      name,
      values,
      line: parser.line + 1,
      holds: name === 'httpsample' ? 'parts' : undefined,
    };
    const parent = open.at(-1);
    if (parent !== undefined && isSample(parent) && isSample(element)) {
      const isNumbered = values.lb === `${parent.values.lb}-0` && !isTransaction(parent.values.rm ?? '');
      parent.holds ??= isNumbered ? 'parts' : 'calls';
    }
    if (open.push(element) > MAX_DEPTH) fail(`the XML nests over ${MAX_DEPTH} levels deep, as no log does`);
  };
  parser.ontext = (text) => {
    const name = open.at(-1)?.name ?? '';
    const values = open.at(-2)?.values;
    if (values && KEPT_ELEMENTS.has(name)) values[name] = ((values[name] ?? '') + text).slice(0, MAX_ROW_LENGTH);
  };
  parser.onclosetag = () => {
    const element = open.pop();
    if (element === undefined || !isSample(element) || open.some(({ holds }) => holds === 'parts')) return;
    if (element.holds !== 'calls')
      take(
        KEYS.map((key) => element.values[key]),
        element.line,
      );
  };

  let tail = '';
  return {
    write(chunk): void {
      parser.write(chunk);
      tail = chunk.trimEnd() || tail;
    },
    end(onCut): void {
      // The root stays open while the test runs, which loses no sample.
      if (open.some(isSample) || !tail.endsWith('>')) onCut(parser.line + 1);
    },
  };
}
