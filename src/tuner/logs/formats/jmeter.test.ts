import { describe, expect, test } from 'vitest';
import { lines, names, open, read, T0, usage } from '../../../../test/support/logs.ts';

describe('JMeter CSV', () => {
  test.each(['1.803', '1,803', '1803.0'])('has whole milliseconds, so %s is 1803', async (elapsed) => {
    expect(await read(`timeStamp;elapsed;label;success\n${T0};${elapsed};a;true\n`)).toEqual([
      ['a', 0, 1803, 'success'],
    ]);
  });

  test('goes by the HTTP status, groups by host or label, and leaves out transactions', async () => {
    const content = lines(
      'timeStamp,elapsed,label,responseCode,responseMessage,success,URL,Latency',
      `${T0},10,cart,Non HTTP response code: java.net.ConnectException,refused,false,null,0`,
      `${T0 + 1},11,cart,200,a failed assertion,false,https://me:pw@Shop.test/cart?id=1,1`,
      `${T0 + 2},12,pay,404,Not Found,false,https://shop.test/pay,1`,
      `${T0 + 3},33,flow,200,"Number of samples in transaction : 3, number of failing samples : 1",true,null,0`,
      `${T0 + 4},13,query,null 0,OK,true,null,1`,
    );
    expect(await read(content)).toEqual([
      ['shop.test', 0, 10, 'failure'],
      ['shop.test', 1, 11, 'success'],
      ['shop.test', 2, 12, 'ignored'],
      ['query', 4, 13, 'success'],
    ]);
    expect(await names(content, 'label')).toEqual(['cart', 'pay', 'query']);
  });

  test("counts a sample once, whatever its redirects, and keeps a label that only looks like one's", async () => {
    const rows = ['home', 'home-0', 'home-1', 'home-1-0', 'step', 'step-1'].map((label) => `${T0},9,${label},true`);
    expect(await names(lines('timeStamp,elapsed,label,success', ...rows))).toEqual(['home', 'step', 'step-1']);
  });

  test.each([
    ['its thread', 'threadName'],
    ['its time alone', 'other'],
  ])("finds a sample's parts among other threads' rows by %s", async (_, heading) => {
    const rows = [
      [0, 800, 'home', 1],
      [7, 900, 'home', 2],
      [0, 200, 'home-0', 1],
      [9, 50, 'cart', 3],
      [7, 200, 'home-0', 2],
      [200, 600, 'home-1', 1],
      [210, 40, 'home-1-0', 1],
      [207, 700, 'home-1', 2],
      [1000, 30, 'home-0', 1],
    ].map(([ms, elapsed, label, thread]) => `${T0 + ms},${elapsed},${label},true,Users 1-${thread}`);
    const calls = await read(lines(`timeStamp,elapsed,label,success,${heading}`, ...rows), { name: 'a' });
    expect(calls.map((call) => call[2])).toEqual([800, 900, 50, 30]);
  });

  test('finds the parts that are labelled by their URL', async () => {
    const rows = [
      [0, 800, 'home', 1],
      [5, 100, 'https://shop.test/b', 2],
      [0, 200, 'https://shop.test/', 1],
      [200, 600, 'https://cdn.test/a.js', 1],
      [800, 30, 'https://shop.test/b', 1],
    ].map(([ms, elapsed, label, thread]) => `${T0 + ms},${elapsed},${label},true,Users 1-${thread}`);
    const calls = await read(lines('timeStamp,elapsed,label,success,threadName', ...rows), { name: 'a' });
    expect(calls.map((call) => call[2])).toEqual([800, 100, 30]);
  });

  test.each([
    ['overlaps a sample of a thread with the same name', 'Users 1-1', 'Users 1-1', 900, 2],
    ['is in a file that names no threads', '', '', 100, 2],
    ['alone has no thread, as a redirect once had', 'Users 1-1', '', 100, 1],
  ])('a row with a URL for its label that %s', async (_, first, second, elapsed, calls) => {
    const content = lines(
      'timeStamp,elapsed,label,success,threadName',
      `${T0 + 1},800,https://shop.test/a,true,${first}`,
      `${T0 + 5},${elapsed},https://shop.test/b,true,${second}`,
    );
    expect(await read(content)).toHaveLength(calls);
  });

  test('has its times taken as ends on request', async () => {
    const content = lines('timeStamp,elapsed,label,success', `${T0},9,a,true`);
    expect(await read(content, { timeMarks: 'end' })).toEqual([['a', -9, 9, 'success']]);
  });

  test.each([
    [`timeStamp,label,threadName,success,Latency\n${T0},a,t,true,3`, 'jmeter.save.saveservice.time=true'],
    [`${T0},9,a,200,OK,t,text,true,,5`, 'jmeter.save.saveservice.print_field_names=true'],
  ])('names the property that %j lacks', async (content, property) => {
    await expect(open(lines(content))).rejects.toThrow(property);
  });
});

describe('JMeter XML', () => {
  const sample = (tag, ms, attributes, inner = '') =>
    `<${tag} t="${ms}" ts="${T0 + ms}" ${attributes}>${inner}</${tag}>`;
  const results = (...samples) =>
    lines('<?xml version="1.0"?>', '<testResults version="1.2">', ...samples, '</testResults>');
  const URL = '<method>POST</method><java.net.URL>https://shop.test/a?b=1&amp;c=2</java.net.URL>';
  const OK = sample('httpSample', 1, 's="false" lb="a" rc="200"', `<responseData>&#x0;&lt;b&gt;</responseData>${URL}`);

  test('counts neither transactions nor the parts of a sample', async () => {
    const part = sample('httpSample', 9, 's="true" lb="b-0" rc="302"', '<java.net.URL>http://cdn.test/</java.net.URL>');
    const content = results(
      sample(
        'sample',
        50,
        's="true" lb="flow" rc="200" rm=""',
        OK + sample('httpSample', 2, 's="false" lb="b" rc="503"', part + URL),
      ),
      sample('sample', 60, 's="true" lb="flow" rc="200" rm="Number of samples in transaction : 2"'),
      sample('httpSample', 3, 's="false" lb="a" rc="Non HTTP response code: java.net.SocketException"'),
      sample('sample', 4, 's="true" lb="query" rc="null 0"'),
    );
    expect(await read(content)).toEqual([
      ['shop.test', 1, 1, 'success'],
      ['shop.test', 2, 2, 'failure'],
      ['shop.test', 3, 3, 'failure'],
      ['query', 4, 4, 'success'],
    ]);
    expect((await usage(content))[0]).toEqual({ reads: 0, writes: 2, http: 2, other: 0 });
  });

  test('takes the numbered parts of any sampler as one call', async () => {
    const parts = [0, 1].map((index) => sample('sample', 2, `s="true" lb="job-${index}" rc="200"`)).join('');
    expect(await read(results(sample('sample', 9, 's="true" lb="job" rc="200"', parts)))).toEqual([
      ['job', 9, 9, 'success'],
    ]);
  });

  test('reads the results of a test that still runs', async () => {
    expect(await read(results(OK).replace('</testResults>', ''))).toHaveLength(1);
  });

  test.each([
    ['no durations', results(OK.replace('t="1"', '')), 'jmeter.save.saveservice.time=true'],
    ['endless nesting', results('<sample>'.repeat(200)), 'nests over 100 levels'],
    ['an endless attribute', results(OK, `<sample lb="${'x'.repeat(1e6)}`), "log:4: the XML can't be read here"],
  ])('refuses %s', async (_, content, message) => {
    await expect(open(content)).rejects.toThrow(message);
  });
});
