/** The binding of one of the record's databases: `DB`, `DB_1`, `DB_2` and so on. */
export const databaseBinding = (number: number): "DB" | `DB_${number}` =>
  number === 0 ? "DB" : `DB_${number}`;

/** What Cloudflare allows one request. */
export const REQUEST_QUERIES = 1000;

/** No call asks each database more than three times, or makes more than 200 queries besides. */
export const mostQueries = (databases: number): number => 3 * databases + 200;

/** With so many, any call still fits in a request. */
export const MAX_DATABASES = 256;
