import { Document, type Pair, Scalar, type YAMLMap } from 'yaml';
import { chosenValues } from '../../tuner/chosen-values.ts';
import { type UntunedOptions, untunedIn } from '../../tuner/plan/untuned.ts';
import type { Tuning } from '../../tuner/tune.ts';
import { remarksOn } from '../remarks.ts';
import { yamlText } from '../user-text.ts';

/** Writes tuned settings as a `switchgear.yaml`, each value under a comment with its reason. The `kept` options follow them. */
export function configYaml(tunings: ReadonlyMap<string, Tuning>, kept: (name: string) => UntunedOptions): string {
  const document = new Document({ dependencies: {} });
  const dependencies = document.get('dependencies') as YAMLMap;
  for (const [name, tuning] of tunings) {
    // Only plain names go bare, so that one like `no`, `<<` or `007` stays that text for every YAML parser.
    const key = new Scalar(name);
    if (!/^[a-z][\w.-]*$/i.test(name) || /^(?:y|n|yes|no|on|off)$/i.test(name)) key.type = Scalar.QUOTE_DOUBLE;
    key.commentBefore = remarksOn(tuning)
      .map((line) => ` ${line}`)
      .join('\n');
    key.spaceBefore = dependencies.items.length > 0;
    const options = optionsOf(tuning);
    for (const [path, value] of untunedIn(kept(name))) options.setIn(path, document.createNode(value));
    dependencies.add(document.createPair(key, options));
  }
  return yamlText(document);
}

function optionsOf(tuning: Tuning): YAMLMap {
  const document = new Document({});
  for (const { path, value, reason } of chosenValues(tuning)) {
    document.setIn(path, value);
    const group = document.getIn(path.slice(0, -1)) as YAMLMap;
    const pair = group.items.at(-1) as Pair;
    const isEarly = tuning.candidates.withoutProbeEarly !== undefined && path.at(-1) === 'initial';
    const silenced = isEarly ? '\n switchgear-ignore wait-too-short -- probing early was chosen' : '';
    pair.key = Object.assign(new Scalar(path.at(-1)), { commentBefore: ` ${reason.basis}: ${reason.text}${silenced}` });
  }
  return document.contents as YAMLMap;
}
