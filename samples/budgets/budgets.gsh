check locks G <= 1 --per request
check bytes G < 1kB --percentile 99
check threads G <= 2
check deadlocks
