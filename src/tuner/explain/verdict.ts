/** What to do with some tuned settings. */
export interface Verdict {
  readonly kind: 'apply' | 'review' | 'wrong-tool';
  /** One line, which doesn't repeat the kind: why they are safe, what to review, or the trouble and what to do. */
  readonly text: string;
}
