/** The errors that dochop raises on purpose. Each message names the cause and, where there is one, the remedy. */

export class DochopError extends Error {
  override name = this.constructor.name;
}

/** A file, setting or argument that cannot be used as given. */
export class InputError extends DochopError {
  /** Puts an InputError's origin, such as a file and line, before its message. Any other error passes through. */
  static at(origin: string, error: unknown): unknown {
    return error instanceof InputError ? new InputError(`${origin}: ${error.message}`, { cause: error }) : error;
  }
}

/** A checkpoint or adapter that is unsupported, damaged, or made for another model. */
export class ModelError extends DochopError {}

/** A file that could not be fetched from the hub. */
export class DownloadError extends DochopError {}

/** A hosted model's server that failed, or did not answer as such servers do. */
export class EndpointError extends DochopError {}

/** A model that would not reply in the form that it was asked for. */
export class ReplyError extends DochopError {}

/** The native engine is missing, was disposed, or failed while computing. */
export class EngineError extends DochopError {}

/** The work does not fit the device's memory, even in its smallest parts. */
export class MemoryError extends EngineError {}

/** Undefined if the model would not reply as it was asked to. */
export function unlessMalformed<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) => (error instanceof ReplyError ? undefined : Promise.reject(error)));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For what a decoder or the file system throws about a user's file. dochop's own errors pass through. */
export function asInputError(error: unknown): DochopError {
  return error instanceof DochopError ? error : new InputError(messageOf(error), { cause: error });
}
