/* libarchive, loaded at its first use. Include this in place of <archive.h>. */
#pragma once

#include "base/lazy_library.h"

#include <archive.h>

extern struct lazy_library libarchive;

#define archive_error_string LAZY_FUNCTION(libarchive, archive_error_string)
#define archive_filter_bytes LAZY_FUNCTION(libarchive, archive_filter_bytes)
#define archive_filter_code LAZY_FUNCTION(libarchive, archive_filter_code)
#define archive_read_data_block LAZY_FUNCTION(libarchive, archive_read_data_block)
#define archive_read_free LAZY_FUNCTION(libarchive, archive_read_free)
#define archive_read_new LAZY_FUNCTION(libarchive, archive_read_new)
#define archive_read_next_header LAZY_FUNCTION(libarchive, archive_read_next_header)
#define archive_read_open LAZY_FUNCTION(libarchive, archive_read_open)
#define archive_read_support_filter_bzip2                                                          \
	LAZY_FUNCTION(libarchive, archive_read_support_filter_bzip2)
#define archive_read_support_filter_xz LAZY_FUNCTION(libarchive, archive_read_support_filter_xz)
#define archive_read_support_filter_zstd LAZY_FUNCTION(libarchive, archive_read_support_filter_zstd)
#define archive_read_support_format_empty                                                          \
	LAZY_FUNCTION(libarchive, archive_read_support_format_empty)
#define archive_read_support_format_raw LAZY_FUNCTION(libarchive, archive_read_support_format_raw)
