const OVERFLOW =
  /context[ _](length|window|limit|size)|(prompt|input|request|message)s? (is |are )?too (long|large)|too many (input )?tokens|(input token count|tokens?).{0,60}exceeds?|exceed.{0,30}token limit|reduce the length/i;

/** Whether a provider refused a call for its size. None has a code for that, so this reads their words. */
export function isOverflow(error: unknown): boolean {
  const { statusCode, status = statusCode, message, responseBody, code } = Object(error);
  // A limit on tokens a minute reads much the same, and passes by itself.
  if (status !== undefined && ![400, 413, 422].includes(status)) return false;
  return status === 413 || OVERFLOW.test(`${code} ${message} ${responseBody}`);
}
