/* Keeps the daemon's resident set to what it goes on using. */
#pragma once

/*
 * Unmaps the read-only pages of the libraries that are loaded by now. A page that is used again
 * comes back from the page cache. Most are not: their symbol tables, and the code with which GnuTLS
 * sets itself up even where nothing uses TLS.
 *
 * Call it before a vendor's library is loaded, which might patch its own code.
 */
void resident_release_library_pages(void);
