import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/workload.ts';
import { quantile } from '../base/quantile.ts';
import { select } from './select.ts';

test.each([0, 1, 2, 7, 100, 5001])(
  'selecting among %i values gives what sorting them does, with ties or without',
  (length) => {
    const random = seeded(length + 1);
    for (const draw of [random, () => Math.floor(random() * 3), (_, index) => index]) {
      const values = Float64Array.from({ length }, draw);
      const sorted = values.toSorted();
      for (const share of [0.5, 0, 0.07, 0.99, 0.999, 1]) expect(select(values, share)).toBe(quantile(sorted, share));
    }
  },
);
