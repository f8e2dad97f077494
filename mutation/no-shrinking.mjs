import fc from 'fast-check';

// Any counterexample kills a mutant. The search for the smallest is slow, and would turn kills into timeouts.
fc.configureGlobal({ endOnFailure: true });
