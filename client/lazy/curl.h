/* libcurl, loaded at its first use. Include this in place of <curl/curl.h>. */
#pragma once

#include "base/lazy_library.h"

#include <curl/curl.h>

extern struct lazy_library libcurl;

/* libcurl's header has macros of these names, which call the functions directly. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

#define curl_easy_cleanup LAZY_FUNCTION(libcurl, curl_easy_cleanup)
#define curl_easy_getinfo LAZY_FUNCTION(libcurl, curl_easy_getinfo)
#define curl_easy_init LAZY_FUNCTION(libcurl, curl_easy_init)
#define curl_easy_perform LAZY_FUNCTION(libcurl, curl_easy_perform)
#define curl_easy_setopt LAZY_FUNCTION(libcurl, curl_easy_setopt)
#define curl_easy_strerror LAZY_FUNCTION(libcurl, curl_easy_strerror)
#define curl_free LAZY_FUNCTION(libcurl, curl_free)
#define curl_getdate LAZY_FUNCTION(libcurl, curl_getdate)
#define curl_multi_add_handle LAZY_FUNCTION(libcurl, curl_multi_add_handle)
#define curl_multi_cleanup LAZY_FUNCTION(libcurl, curl_multi_cleanup)
#define curl_multi_info_read LAZY_FUNCTION(libcurl, curl_multi_info_read)
#define curl_multi_init LAZY_FUNCTION(libcurl, curl_multi_init)
#define curl_multi_perform LAZY_FUNCTION(libcurl, curl_multi_perform)
#define curl_multi_poll LAZY_FUNCTION(libcurl, curl_multi_poll)
#define curl_multi_remove_handle LAZY_FUNCTION(libcurl, curl_multi_remove_handle)
#define curl_multi_setopt LAZY_FUNCTION(libcurl, curl_multi_setopt)
#define curl_slist_append LAZY_FUNCTION(libcurl, curl_slist_append)
#define curl_slist_free_all LAZY_FUNCTION(libcurl, curl_slist_free_all)
#define curl_url LAZY_FUNCTION(libcurl, curl_url)
#define curl_url_cleanup LAZY_FUNCTION(libcurl, curl_url_cleanup)
#define curl_url_get LAZY_FUNCTION(libcurl, curl_url_get)
#define curl_url_set LAZY_FUNCTION(libcurl, curl_url_set)
