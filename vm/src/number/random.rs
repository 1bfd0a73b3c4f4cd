//! The generator behind `math.random`: xoshiro256**, seeded and narrowed so that a seed gives Lua 5.4.8's sequence.

/// The generator's state. Compiled code steps it too.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Xoshiro256([u64; 4]);

impl Xoshiro256 {
    /// The generator after `math.randomseed(first, second)`.
    pub fn new(first: u64, second: u64) -> Self {
        let mut generator = Self([first, 0xff, second, 0]);
        // The first outputs show the seed too plainly.
        for _ in 0..16 {
            generator.bits();
        }
        generator
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), (b ^ d).rotate_left(45)];
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// A float from 0 up to but not including 1.
    #[inline]
    pub fn float(&mut self) -> f64 {
        (self.bits() >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    /// The bits of a draw that [`up_to`](Self::up_to) uses.
    #[inline]
    pub fn mask_for(limit: u64) -> u64 {
        u64::MAX.unbounded_shr(limit.leading_zeros())
    }

    /// An integer from 0 to `limit` inclusive, without bias.
    #[inline]
    pub fn up_to(&mut self, limit: u64) -> u64 {
        let mask = Self::mask_for(limit);
        loop {
            let candidate = self.bits() & mask;
            if candidate <= limit {
                return candidate;
            }
        }
    }
}
