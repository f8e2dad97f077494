/** Whether a request with this HTTP method only reads. */
export function isRead(method: string): boolean {
  return method === 'GET' || /^(?:GET|HEAD|OPTIONS)$/i.test(method);
}
