import { expect, test } from 'vitest';
import { alertRules } from './alert-rules.ts';
import { dashboard } from './dashboard.ts';

// `npx vitest run src/targets --update` rewrites both files.
test('the shipped alert rules and dashboard follow the table of metrics', async () => {
  await expect(alertRules()).toMatchFileSnapshot('../../../monitoring/alerts.yaml');
  await expect(dashboard()).toMatchFileSnapshot('../../../monitoring/dashboard.json');
});
