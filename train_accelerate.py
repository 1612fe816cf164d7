"""accelerate launch train_accelerate.py --recipe R --data D --output-dir DIR"""

from lungx_hf.cli.train import main

if __name__ == "__main__":
    main()
