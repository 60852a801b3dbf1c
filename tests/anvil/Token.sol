// SPDX-License-Identifier: MIT
pragma solidity ^0.8.26;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC3009} from "@openzeppelin/contracts/token/ERC20/extensions/draft-ERC3009.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";

/// Stands in for FND. Whoever deploys it has all 1,000.
contract Token is ERC3009 {
    constructor() ERC20("Test FND", "FND") EIP712("Test FND", "1") {
        _mint(msg.sender, 1000 ether);
    }
}
