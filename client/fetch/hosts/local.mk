libclient_a_SOURCES += \
	client/fetch/hosts/fanout.c client/fetch/hosts/fanout.h \
	client/fetch/hosts/host_replies.c client/fetch/hosts/host_replies.h \
	client/fetch/hosts/hostlist.c client/fetch/hosts/hostlist.h \
	client/fetch/hosts/merge_hosts.c client/fetch/hosts/merge_hosts.h
