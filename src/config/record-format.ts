/** The version of the recorded calls that this release writes. The tuner reads it and every earlier one. */
export const RECORD_VERSION = 1;
