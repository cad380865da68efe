// The build writes `page.js`, from the page that is committed in the crate.

/** The whole page. */
export const html: string;
/** Its content security policy. */
export const policy: string;
