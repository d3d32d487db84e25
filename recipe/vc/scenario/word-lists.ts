// Every word here, and its position, affects the hashes of the scenario instances.
const splitWords = (text: string) => text.trim().split(/\s+/);

/** No topic is a substring of another topic or of any other word in this file. */
export const CHANGE_TOPICS = splitWords(`
  audit backoff batching billing cache checksum currency dedupe discount encryption expiry
  fraud geocoding locale masking metrics paging pricing quota ranking refund retry rounding
  sampling signing sorting tagging throttle timeout tracing validation versioning webhook
`);

export const PROJECT_NOUNS = splitWords(`
  booking claim contract coupon device invoice lease listing order parcel payment permit
  receipt shipment survey ticket voucher
`);

export const MODULE_NAMES = splitWords("api client exporter gateway importer jobs router service store worker");
export const FUNCTION_NAMES = splitWords("archive close create fetch load merge open render save submit sync");
export const METHOD_NAMES = splitWords("apply attach check enforce prepare record track");
export const FIELD_NAMES = splitWords("account amount comment country owner region source state title total");

export const COMMIT_AUTHORS = ["A", "B", "C"].map(
  (letter) => `Author ${letter} <author-${letter.toLowerCase()}@example.invalid>`,
);
export const COLLEAGUE_AUTHOR = "Author D <author-d@example.invalid>";

export const SUBJECT_TEMPLATES: readonly ((topic: string, noun: string) => string)[] = [
  (topic, noun) => `Add ${topic} support for ${noun}s`,
  (topic, noun) => `Apply ${topic} rules to each ${noun}`,
  (topic, noun) => `Introduce ${noun} ${topic}`,
  (topic, noun) => `Wire ${topic} into the ${noun} flow`,
  (topic, noun) => `Handle ${topic} for ${noun}s`,
  (topic, noun) => `Extend ${noun} ${topic}`,
  (topic, noun) => `Set up ${topic} on ${noun}s`,
  (topic, noun) => `Cover ${noun}s with ${topic}`,
];
