import { Document, isMap, type Node, type Pair, type Scalar, YAMLMap } from 'yaml';
import { printable } from '../../config/printable.ts';
import { chosenValues } from '../../tuner/chosen-values.ts';
import { type UntunedOptions, untunedIn } from '../../tuner/plan/untuned.ts';
import { remarksOn } from '../remarks.ts';
import type { TunedDependency } from '../target.ts';
import { yamlKey, yamlText } from '../user-text.ts';

/** Writes tuned settings as a `switchgear.yaml`, each value under a comment with its reason. The `kept` options follow them. */
export function configYaml(dependencies: readonly TunedDependency[], kept: (name: string) => UntunedOptions): string {
  const document = new Document({ dependencies: {} });
  const all = document.get('dependencies') as YAMLMap;
  const pairAt = (path: readonly string[]): Pair<Node, unknown> => {
    const parent = path.length === 1 ? undefined : pairAt(path.slice(0, -1));
    if (parent !== undefined && !isMap(parent.value)) parent.value = new YAMLMap();
    const [group, key] = [(parent?.value ?? all) as YAMLMap, path.at(-1) as string];
    if (!group.has(key)) group.items.push(document.createPair(yamlKey(key), null));
    return group.items.find((pair) => (pair.key as Scalar).value === key) as Pair<Node, unknown>;
  };

  for (const [index, { name, tuning }] of dependencies.entries()) {
    Object.assign(pairAt([name]).key, { commentBefore: commentOf(remarksOn(tuning)), spaceBefore: index > 0 });
    for (const { path, value, reason } of chosenValues(tuning)) {
      const isEarly = tuning.candidates.withoutProbeEarly !== undefined && path.at(-1) === 'initial';
      const silenced = isEarly ? ['switchgear-ignore wait-too-short -- probing early was chosen'] : [];
      const pair = Object.assign(pairAt([name, ...path]), { value: document.createNode(value) });
      pair.key.commentBefore = commentOf([`${reason.basis}: ${reason.text}`, ...silenced]);
    }
    const put = (path: readonly string[], value: unknown): void => {
      const pair = pairAt(path);
      // The user's operations go among the tuned ones.
      if (isMap(pair.value)) for (const [key, each] of Object.entries(value ?? {})) put([...path, key], each);
      else if (!pair.key.commentBefore) pair.value = document.createNode(value);
    };
    for (const [path, value] of untunedIn(kept(name))) put([name, ...path], value);
  }
  return yamlText(document);
}

function commentOf(lines: readonly string[]): string {
  return lines.map((line) => ` ${printable(line)}`).join('\n');
}
