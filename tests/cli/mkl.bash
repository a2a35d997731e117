# Real MKL for the tests that link to it, beyond helpers.bash.
# shellcheck disable=SC2034,SC2154 # helpers.bash sets root, and the tests use the rest

# need_mkl: sets $mkl to its folder, and the arrays mkl_shared and mkl_static to the words that
# link a program to it, with 32-bit integers and GNU OpenMP, for gcc and gfortran alike.
need_mkl() {
	local why=$BATS_FILE_TMPDIR/get-mkl.$BASHPID
	[[ $(uname -m) == x86_64 ]] || skip 'MKL runs only on x86-64'
	mkl=$("$root/scripts/get-mkl" 2>"$why" 3>&-) || missing "$(tail -n 3 "$why" | tr '\n' ' ')"
	mkl_shared=("-L$mkl/lib" "-Wl,-rpath,$mkl/lib,--no-as-needed"
		-lmkl_gf_lp64 -lmkl_gnu_thread -lmkl_core -lgomp -lpthread -lm -ldl)
	mkl_static=('-Wl,--start-group' "$mkl"/lib/libmkl_{gf_lp64,gnu_thread,core}.a '-Wl,--end-group'
		-lgomp -lpthread -lm -ldl)
}
