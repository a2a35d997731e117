/* Reads the parts of a URL that libcurl has parsed. */
#include "client/fetch/url.h"

#include "base/alloc.h"

#include <arpa/inet.h>
#include <string.h>

char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	char *copy = curl_url_get(url, part, &text, 0) == CURLUE_OK ? xstrdup(text) : NULL;

	curl_free(text);
	return copy;
}

bool url_has(CURLU *url, CURLUPart part, const char *value)
{
	char *found = url_part(url, part);
	bool has = found && (!value || strcmp(found, value) == 0);

	free(found);
	return has;
}

bool url_is_loopback(CURLU *url)
{
	char *host = url_part(url, CURLUPART_HOST);
	struct in_addr address;
	bool loopback = host && (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
				 (inet_pton(AF_INET, host, &address) == 1 &&
				  ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));

	free(host);
	return loopback;
}
