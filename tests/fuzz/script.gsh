# Every kind of word.
put recv*'t2-*@libc $1 R; backN 2 R ${3:-G} // more
put "$2 \" $$1" R; put /.*(send|recv).*/ R
fuse pthread_create pthread_start_thread G; tree ${1}; list R; help put; count --all=1 ~/x
