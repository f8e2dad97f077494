const [switchgear, http, testing] = [require('switchgear'), require('switchgear/http'), require('switchgear/testing')];

require('./fake-timers.cjs')({ test, expect, afterEach, timers: jest, switchgear, http, testing });

// Jest runs a test in a realm of its own, where the errors, promises and dates of Node's own modules are no `instanceof`.

test("an error of Switchgear's comes out of fetch unwrapped", async () => {
  const server = require('node:http').createServer((_, response) =>
    response.writeHead(302, { location: `http://localhost:${server.address().port}` }).end(),
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const origin = `http://127.0.0.1:${server.address().port}`;
  const error = await http
    .httpDependency('a', { origin, timeout: { read: '20s', total: '20s' } })
    .fetch('/')
    .catch((error) => error);
  server.close().closeAllConnections();
  expect(error).toBeInstanceOf(switchgear.WrongOriginError);
});

test("a listener's promise and a deadline may come from Node's own modules", async () => {
  const dep = switchgear.dependency('a', { timeout: { total: '20s' } });
  const warned = new Promise((resolve) => jest.spyOn(process, 'emitWarning').mockImplementation(resolve));
  dep.on('call', () => require('node:fs/promises').readFile('absent'));
  expect(await dep.call(() => 1, { deadline: structuredClone(new Date(Date.now() + 10_000)) })).toBe(1);
  expect(await warned).toMatch(/listener failed/);
});

test('settings are plain objects of this realm, and can be given back to configure', () => {
  const dep = switchgear.dependency('a', { timeout: { total: '1s' } });
  expect(dep.settings.timeout).toStrictEqual({ total: 1000 });
  dep.configure({ timeout: dep.settings.timeout });
});
