libcommon_a_SOURCES += common/store/history.h common/store/store.h
