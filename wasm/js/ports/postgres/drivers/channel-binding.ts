// `channel_binding=require`, which node-postgres can prefer but cannot insist on.

/** The parts of a `pg.Client` that show how it logs in. */
export interface LoggingIn {
  connection: {
    prependListener(event: string, listener: () => void): unknown;
    stream: { destroy(error?: Error): void };
  };
  saslSession?: { mechanism: string } | null;
}

const BOUND = "SCRAM-SHA-256-PLUS";

function notBound(): Error {
  return new Error("channel_binding is require, but the server, the runtime or this version of pg did not use it");
}

/**
 * Ends the connection before a password is sent in any other way. Gives the function to call once the client has
 * connected, which throws unless it was seen to log in with channel binding.
 */
export function requireChannelBinding(client: LoggingIn): () => void {
  const { connection } = client;
  const refuse = (): void => connection.stream.destroy(notBound());
  let wasBound = false;
  connection.prependListener("authenticationCleartextPassword", refuse);
  connection.prependListener("authenticationMD5Password", refuse);
  connection.prependListener("authenticationSASLContinue", () => {
    if (client.saslSession?.mechanism !== BOUND) refuse();
  });
  // The driver checks the server's signature next, and fails the connection if that is wrong.
  connection.prependListener("authenticationSASLFinal", () => {
    wasBound = client.saslSession?.mechanism === BOUND;
  });
  return () => {
    if (!wasBound) throw notBound();
  };
}
