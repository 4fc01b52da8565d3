# The code is in btl/ht. A module under two names is loaded once, so the pool sees its region.

if MCA_BUILD_opal_mpool_ht_DSO
install-exec-local:
	$(MKDIR_P) '$(DESTDIR)$(opallibdir)'
	ln -sf mca_btl_ht.so '$(DESTDIR)$(opallibdir)/mca_mpool_ht.so'

uninstall-local:
	rm -f '$(DESTDIR)$(opallibdir)/mca_mpool_ht.so'
else
noinst_LTLIBRARIES = libmca_mpool_ht.la
endif

libmca_mpool_ht_la_SOURCES =
