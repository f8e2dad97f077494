import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from './sockets.ts';

/**
 * Answers as S3 or DynamoDB would, and gives the settings for a client. `answer` is given DynamoDB's action, and returns
 * `{ status, name, headers, ...fields }` for an error, or nothing for a success.
 */
export async function fakeAws(answer) {
  const server = createServer(async (request, response) => {
    await text(request);
    const action = request.headers['x-amz-target']?.split('.')[1];
    const { status = 200, name, headers, ...fields } = answer(action) ?? {};
    response.writeHead(status, headers);
    if (action === undefined) response.end(name && `<Error><Code>${name}</Code><Message>no</Message></Error>`);
    else response.end(JSON.stringify({ __type: name && `com.amazonaws.dynamodb.v20120810#${name}`, ...fields }));
  });
  const { origin } = await listen(server);
  const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
  return { endpoint: origin, region: 'us-east-1', credentials, defaultsMode: 'standard', maxAttempts: 1 };
}
